#include "files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "failure.h"

enum { MAX_JSON_BYTES = 100000000 }; /* the safetensors format's limit for a header */

static bool find(const char *folder, const char *name, char path[PATH_MAX], struct stat *status) {
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    return stat(path, status) == 0;
}

bool file_exists(const char *folder, const char *name) {
    char path[PATH_MAX];
    struct stat status;
    return find(folder, name, path, &status);
}

FILE *file_open(const char *folder, const char *name, uint64_t *size) {
    char path[PATH_MAX];
    struct stat status;
    bool found = find(folder, name, path, &status);
    if (found && !S_ISREG(status.st_mode)) {
        set_error("%s is not a regular file", path);
        return NULL;
    }
    FILE *file = found ? fopen(path, "rb") : NULL;
    if (!file) {
        set_error("cannot open %.900s: %s", path, strerror(errno));
        return NULL;
    }
    *size = (uint64_t)status.st_size;
    return file;
}

static cJSON *parse_object(const char *name, const char *text, size_t size) {
    const char *end = text;
    cJSON *json = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);
    if (cJSON_IsObject(json)) {
        return json;
    }
    if (json) {
        set_error("%s: not a JSON object", name);
    } else {
        set_error("%s: not valid JSON in UTF-8, at byte %td of %zu", name, end - text, size);
    }
    cJSON_Delete(json);
    return NULL;
}

cJSON *json_read(FILE *file, const char *name, uint64_t size) {
    if (size > MAX_JSON_BYTES) {
        set_error("%s: more than %d bytes of JSON", name, MAX_JSON_BYTES);
        return NULL;
    }
    char *text = allocate(size + 1, 1);
    bool ok = text && (fread(text, 1, size, file) == size || FAIL("%s: cannot be read", name));
    cJSON *json = ok ? parse_object(name, text, size) : NULL;
    free(text);
    return json;
}

cJSON *json_load(const char *folder, const char *name) {
    uint64_t size;
    FILE *file = file_open(folder, name, &size);
    if (!file) {
        return NULL;
    }
    cJSON *json = json_read(file, name, size);
    fclose(file);
    return json;
}

const cJSON *json_member(const cJSON *object, const char *key) {
    const cJSON *item, *found = NULL;
    cJSON_ArrayForEach(item, object) {
        if (item->string && !strcmp(item->string, key)) {
            found = item;
        }
    }
    return cJSON_IsNull(found) ? NULL : found;
}

bool json_whole(const cJSON *item, uint64_t most, uint64_t *value) {
    double number = cJSON_GetNumberValue(item); /* NaN for anything but a number */
    if (!(number >= 0 && number <= (double)most)) {
        return false;
    }
    *value = (uint64_t)number;
    return (double)*value == number;
}
