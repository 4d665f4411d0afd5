/* Loading a model from a Hugging Face folder. */
#include <stdlib.h>
#include <string.h>

#include "checkpoint.h"
#include "failure.h"
#include "model.h"

static void *read_tensor(void *files, const char *name, uint32_t rows, uint32_t width,
                         dtype *type) {
    return checkpoint_read(files, name, rows, width, type);
}

/* Some tied checkpoints store the head as well. If it differs, there is no telling which holds. */
static bool check_tied_head(checkpoint *files, const model_config *c) {
    if (!c->tied || !checkpoint_has(files, "lm_head.weight")) {
        return true;
    }
    dtype head_type = F32, type = F32;
    void *head = checkpoint_read(files, "lm_head.weight", c->vocab, c->hidden, &head_type);
    void *table =
        head ? checkpoint_read(files, "model.embed_tokens.weight", c->vocab, c->hidden, &type)
             : NULL;
    size_t bytes = (size_t)c->vocab * c->hidden * ELEMENT_BYTES(type);
    bool ok = table && ((head_type == type && !memcmp(head, table, bytes)) ||
                        FAIL("config.json sets tie_word_embeddings, but lm_head.weight differs "
                             "from the embeddings"));
    free(head);
    free(table);
    return ok;
}

bool model_load(model *m, const char *folder) {
    *m = (model){0};
    checkpoint *files = config_read(&m->config, folder) ? checkpoint_open(folder) : NULL;
    bool ok = files && check_tied_head(files, &m->config) &&
              model_fill(m, &(weight_source){.read = read_tensor, .state = files}) &&
              checkpoint_all_read(files);
    checkpoint_close(files);
    return ok;
}
