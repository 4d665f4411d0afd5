#include "reference.h"

#include <math.h>

#include "files.h"

static uint32_t read_row(const cJSON *json, const char *key, int row, uint32_t ids[NEW_TOKENS]) {
    const cJSON *item, *list = cJSON_GetArrayItem(json_member(json, key), row);
    assert_in_range(cJSON_GetArraySize(list), 1, NEW_TOKENS);
    uint32_t count = 0;
    cJSON_ArrayForEach(item, list) { ids[count++] = (uint32_t)item->valueint; }
    return count;
}

void reference_load(reference *r, const char *folder) {
    assert_works(model_load(&r->model, folder));
    r->model.config.end_count = 0;
    cJSON *json = json_load(folder, "reference.json");
    assert_works(json);
    for (int i = 0; i < PROMPTS; i++) {
        r->prompts[i] = (prompt){r->ids[i], read_row(json, "prompts", i, r->ids[i])};
        assert_int_equal(read_row(json, "tokens", i, r->expected[i]), NEW_TOKENS);
    }
    cJSON_Delete(json);
}

void assert_decodes(reference *r, const backend *device, infinirtStream_t stream, decode_mode mode,
                    uint32_t count, uint32_t new_tokens) {
    uint32_t out[PROMPTS * NEW_TOKENS];
    decoder *d = decoder_create(&r->model, device, stream, r->prompts, count, new_tokens);
    assert_works(d && decoder_run(d, mode, out));
    for (uint32_t i = 0; i < count; i++) {
        assert_memory_equal(out + i * new_tokens, r->expected[i], new_tokens * sizeof *out);
    }
    decoder_destroy(d);
}

void assert_same_caches(const decoder *a, const decoder *b) {
    region first = a->state.cache, second = b->state.cache;
    assert_int_equal(first.size, second.size);
    for (size_t i = 0; i < first.size / sizeof(float); i++) {
        assert_true(fabsf(((float *)first.data)[i] - ((float *)second.data)[i]) < 1e-4F);
    }
}
