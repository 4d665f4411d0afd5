/* The files of a model's folder, and the JSON in them. */
#ifndef DECODE_FILES_H
#define DECODE_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <cJSON.h>

bool file_exists(const char *folder, const char *name);
FILE *file_open(const char *folder, const char *name, uint64_t *size);

/* The next `size` bytes of a file, or a whole file, as a JSON object for cJSON_Delete. */
cJSON *json_read(FILE *file, const char *name, uint64_t size);
cJSON *json_load(const char *folder, const char *name);

/* NULL if the member is absent or null. Of repeated keys the last counts, as it does in Python. */
const cJSON *json_member(const cJSON *object, const char *key);
/* Whether `item` is a whole number from 0 to `most`, which is at most 2^53. */
bool json_whole(const cJSON *item, uint64_t most, uint64_t *value);

#endif
