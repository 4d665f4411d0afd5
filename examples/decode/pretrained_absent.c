/* Stands in for pretrained.c in a build without cJSON, which has only the seeded model. */
#include "failure.h"
#include "model.h"

bool model_load(model *m, const char *folder) {
    *m = (model){0};
    return FAIL("cannot read %s: this build lacks cJSON; install libcjson-dev and pkg-config, "
                "then run cmake and build again",
                folder);
}
