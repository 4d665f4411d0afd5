/* A safetensors file is a little-endian 64-bit length, that many bytes of JSON, and the data, which
 * the tensors must cover without gaps or overlaps. */
#include "checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "files.h"

#define SINGLE_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"
#define MAX_OFFSET ((uint64_t)1 << 53)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the files' bytes are used as they are");

typedef struct {
    const char *name, *file;
    dtype type;
    uint64_t rows, width;
    uint64_t begin, end; /* in the file */
    bool read;
} entry;

struct checkpoint {
    const char *folder;
    cJSON *index, *headers; /* these own the entries' strings */
    entry *entries;         /* sorted by name, once all are known */
    size_t count;
};

static bool parse_entry(entry *e, const cJSON *json, uint64_t data_start) {
    static const char *const names[DTYPE_COUNT] = {"F32", "F16", "BF16"};
    const char *type = cJSON_GetStringValue(json_member(json, "dtype"));
    const cJSON *shape = json_member(json, "shape"), *offsets = json_member(json, "data_offsets");
    if (!type || !cJSON_IsArray(shape) || cJSON_GetArraySize(offsets) != 2 ||
        !json_whole(cJSON_GetArrayItem(offsets, 0), MAX_OFFSET, &e->begin) ||
        !json_whole(cJSON_GetArrayItem(offsets, 1), MAX_OFFSET, &e->end)) {
        return FAIL("%s: %s needs a dtype, a shape and two data_offsets", e->file, e->name);
    }
    while (e->type < DTYPE_COUNT && strcmp(type, names[e->type]) != 0) {
        e->type++;
    }
    if (e->type == DTYPE_COUNT) {
        return FAIL("%s: %s is %s; only F32, F16 and BF16 are supported", e->file, e->name, type);
    }
    int rank = cJSON_GetArraySize(shape);
    e->rows = 1;
    if (rank > 2 || !json_whole(cJSON_GetArrayItem(shape, rank - 1), INT32_MAX, &e->width) ||
        (rank == 2 && !json_whole(shape->child, INT32_MAX, &e->rows))) {
        return FAIL("%s: the shape of %s is not a vector's or a matrix's", e->file, e->name);
    }
    if (e->end < e->begin || e->end - e->begin != e->rows * e->width * ELEMENT_BYTES(e->type)) {
        return FAIL("%s: the data_offsets of %s do not fit its shape", e->file, e->name);
    }
    e->begin += data_start;
    e->end += data_start;
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

static int by_offset(const void *a, const void *b) {
    const entry *x = a, *y = b;
    return x->begin != y->begin ? (x->begin > y->begin) - (x->begin < y->begin)
                                : (x->end > y->end) - (x->end < y->end);
}

static bool check_layout(entry *entries, size_t count, const char *file, uint64_t data_start,
                         uint64_t size) {
    qsort(entries, count, sizeof *entries, by_offset);
    uint64_t end = data_start;
    for (size_t i = 0; i < count; end = entries[i++].end) {
        if (entries[i].begin != end) {
            return FAIL("%s: %s overlaps another tensor or follows a gap", file, entries[i].name);
        }
    }
    return end == size || FAIL("%s is %s: it has %" PRIu64 " bytes, and its header says %" PRIu64,
                               file, size < end ? "truncated" : "too long", size, end);
}

static cJSON *read_header(FILE *file, const char *name, uint64_t size, uint64_t *data_start) {
    uint64_t length = 0;
    bool whole = fread(&length, sizeof length, 1, file) == 1;
    if (!memcmp(&length, "version ", sizeof length)) {
        set_error("%s is a Git LFS pointer; fetch the weights with `git lfs pull`", name);
        return NULL;
    }
    if (!whole || length > size - sizeof length) {
        set_error("%s is truncated or not safetensors: it ends inside its header", name);
        return NULL;
    }
    *data_start = sizeof length + length;
    return json_read(file, name, length);
}

static bool add_file(checkpoint *c, const char *name) {
    uint64_t size, data_start;
    FILE *file = file_open(c->folder, name, &size);
    if (!file) {
        return false;
    }
    cJSON *header = read_header(file, name, size, &data_start);
    fclose(file);
    if (!header) {
        return false;
    }
    cJSON_AddItemToObjectCS(c->headers, name, header);
    size_t first = c->count, most = first + (size_t)cJSON_GetArraySize(header);
    entry *entries = realloc(c->entries, (most + 1) * sizeof *entries);
    if (!entries) {
        return FAIL("out of host memory for the header of %s", name);
    }
    c->entries = entries;
    const cJSON *item;
    cJSON_ArrayForEach(item, header) {
        if (strcmp(item->string, "__metadata__") != 0) {
            entries[c->count] = (entry){.name = item->string, .file = name};
            if (!parse_entry(&entries[c->count++], item, data_start)) {
                return false;
            }
        }
    }
    return check_layout(entries + first, c->count - first, name, data_start, size);
}

static bool add_shards(checkpoint *c) {
    c->index = json_load(c->folder, INDEX_FILE);
    if (!c->index) {
        return false;
    }
    const cJSON *item, *map = json_member(c->index, "weight_map");
    cJSON_ArrayForEach(item, map) {
        const char *name = cJSON_GetStringValue(item);
        if (!name || strchr(name, '/')) {
            return FAIL(INDEX_FILE ": weight_map must name files in the model's own folder");
        }
        if (!json_member(c->headers, name) && !add_file(c, name)) {
            return false;
        }
    }
    return c->entries || FAIL(INDEX_FILE ": weight_map names no files");
}

static bool add_all(checkpoint *c) {
    bool sharded = !file_exists(c->folder, SINGLE_FILE) && file_exists(c->folder, INDEX_FILE);
    if (!(sharded ? add_shards(c) : add_file(c, SINGLE_FILE))) {
        return false;
    }
    qsort(c->entries, c->count, sizeof *c->entries, by_name);
    for (size_t i = 1; i < c->count; i++) {
        if (!by_name(&c->entries[i - 1], &c->entries[i])) {
            return FAIL("%s: %s is stored twice", c->entries[i].file, c->entries[i].name);
        }
    }
    return true;
}

checkpoint *checkpoint_open(const char *folder) {
    checkpoint *c = allocate(1, sizeof *c);
    if (!c) {
        return NULL;
    }
    *c = (checkpoint){.folder = folder, .headers = cJSON_CreateObject()};
    if (c->headers ? add_all(c) : FAIL("out of host memory")) {
        return c;
    }
    checkpoint_close(c);
    return NULL;
}

void checkpoint_close(checkpoint *c) {
    if (c) {
        cJSON_Delete(c->headers);
        cJSON_Delete(c->index);
        free(c->entries);
        free(c);
    }
}

static entry *find(const checkpoint *c, const char *name) {
    return bsearch(&(entry){.name = name}, c->entries, c->count, sizeof *c->entries, by_name);
}

bool checkpoint_has(const checkpoint *c, const char *name) { return find(c, name) != NULL; }

static bool read_values(const checkpoint *c, const entry *e, uint16_t *values) {
    uint64_t size;
    FILE *file = file_open(c->folder, e->file, &size);
    if (!file) {
        return false;
    }
    bool ok =
        !fseeko(file, (off_t)e->begin, SEEK_SET) && fread(values, e->end - e->begin, 1, file) == 1;
    fclose(file);
    if (!ok) {
        return FAIL("%s: cannot read %s", e->file, e->name);
    }
    /* An infinity or a NaN has an exponent of all ones, which is in the top 16 bits of any type. */
    uint16_t exponent = e->type == F16 ? 0x7c00 : 0x7f80;
    size_t halves = ELEMENT_BYTES(e->type) / 2;
    for (size_t i = halves - 1; i < e->rows * e->width * halves; i += halves) {
        if ((values[i] & exponent) == exponent) {
            return FAIL("%s: %s holds an infinity or a NaN", e->file, e->name);
        }
    }
    return true;
}

bool checkpoint_type(const checkpoint *c, const char *name, uint32_t rows, uint32_t width,
                     dtype *type) {
    const entry *e = find(c, name);
    if (!e) {
        return FAIL("the model has no tensor %s, which its config.json calls for", name);
    }
    *type = e->type;
    return (e->rows == rows && e->width == width) ||
           FAIL("%s: %s is %" PRIu64 " x %" PRIu64 ", but config.json calls for %u x %u", e->file,
                name, e->rows, e->width, rows, width);
}

void *checkpoint_read(checkpoint *c, const char *name, uint32_t rows, uint32_t width, dtype *type) {
    if (!checkpoint_type(c, name, rows, width, type)) {
        return NULL;
    }
    entry *e = find(c, name);
    e->read = true;
    void *values = allocate((size_t)rows * width, ELEMENT_BYTES(e->type));
    if (values && !read_values(c, e, values)) {
        free(values);
        return NULL;
    }
    return values;
}

bool checkpoint_all_read(const checkpoint *c) {
    for (const entry *e = c->entries; e < c->entries + c->count; e++) {
        /* Older checkpoints store the rotary frequencies, which follow from the config. */
        if (!e->read && !strstr(e->name, "rotary_emb.inv_freq")) {
            return FAIL("%s: %s is not supported: the model in config.json has no use for it",
                        e->file, e->name);
        }
    }
    return true;
}
