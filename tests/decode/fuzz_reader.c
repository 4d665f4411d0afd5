/* libFuzzer target for the model reader; fuzz.sh builds and runs it. An input is the files below,
 * in order, with a separator between them. An empty one is left out. A model that loads must also
 * decode without touching memory that is not its own. */
#include <stdlib.h>
#include <string.h>

#include "decoder.h"
#include "failure.h"
#include "scratch.h"

static void write_files(const char *data, const char *end) {
    static const char separator[] = "<next>";
    static const char *const names[] = {
        "config.json", "model.safetensors", "model.safetensors.index.json",
        "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"};
    scratch_clear();
    for (size_t i = 0; i < sizeof names / sizeof *names && data < end; i++) {
        const char *next = memmem(data, (size_t)(end - data), separator, strlen(separator));
        if (next != data) {
            scratch_write(names[i], data, (size_t)((next ? next : end) - data));
        }
        data = next ? next + strlen(separator) : end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_files((const char *)data, (const char *)data + size);
    set_error("%s", "");
    model m;
    if (model_load(&m, scratch_folder())) {
        uint32_t id = m.config.vocab - 1, out = 0;
        prompt p = {&id, 1};
        decoder *d = decoder_create(&m, &cpu_backend, NULL, &p, 1, 1);
        if (d && !(cpu_backend.open() && decoder_run(d, DECODE_EAGER, &out)) &&
            !strstr(last_error(), "overflows")) {
            abort();
        }
        cpu_backend.close();
        decoder_destroy(d);
    } else if (!*last_error()) {
        abort();
    }
    model_free(&m);
    return 0;
}
