/* Loading a model from a Hugging Face folder. */
#include <stdlib.h>
#include <string.h>

#include "checkpoint.h"
#include "failure.h"
#include "model.h"

static bool read_tensor(void *files, const char *name, matrix *m, void **values) {
    return values ? (*values = checkpoint_read(files, name, m->rows, m->width, &m->type)) != NULL
                  : checkpoint_type(files, name, m->rows, m->width, &m->type);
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

static bool read_folder(model *m) {
    checkpoint *files = checkpoint_open(m->folder);
    bool ok = files && check_tied_head(files, &m->config) &&
              model_fill(m, &(weight_source){.read = read_tensor, .state = files}) &&
              checkpoint_all_read(files);
    checkpoint_close(files);
    return ok;
}

bool model_load(model *m, const char *folder) {
    *m = (model){.folder = folder, .read_weights = read_folder};
    return config_read(&m->config, folder) && read_folder(m);
}
