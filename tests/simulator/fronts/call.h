/* How the fronts without a vendor's header define their calls. */
#ifndef TESTS_SIMULATOR_CALL_H
#define TESTS_SIMULATOR_CALL_H

#include <string.h>

#include "core/sim.h"

enum {
    WAITS = SIM_CONTEXT | SIM_UNSAFE,
    ALLOCATES = WAITS,
    DESTROYS = SIM_CONTEXT | SIM_RELEASES,
    FREES = WAITS | SIM_RELEASES,
};

/* The front defines `int report(sim_status_t)`, which gives the vendor's code. */
#define CALL(name, parameters, rules, action)                                                      \
    SIM_EXPORT int name parameters {                                                               \
        SIM_RUN(status, rules, action);                                                            \
        return report(status);                                                                     \
    }

typedef struct {
    int key, value;
} pair_t;

static inline int look_up(const pair_t *pairs, size_t count, int key, int otherwise) {
    for (size_t i = 0; i < count; i++) {
        if (pairs[i].key == key) {
            return pairs[i].value;
        }
    }
    return otherwise;
}
#define LOOK_UP(pairs, key, otherwise)                                                             \
    look_up(pairs, sizeof(pairs) / sizeof *(pairs), (int)(key), otherwise)

/* The vendor's code, unless a quirk renumbers it. */
static inline int renumbered(sim_status_t status, int code) {
    if (status == SIM_NOT_READY && sim_quirk(SIM_QUIRK_OTHER_NOT_READY)) {
        return 34;
    }
    return status == SIM_OUT_OF_MEMORY && sim_quirk(SIM_QUIRK_OTHER_OUT_OF_MEMORY) ? 10007 : code;
}

/* Fills a properties struct of which only the leading name has a known place. */
static inline sim_status_t name_in_properties(void *properties, size_t size, const char *card,
                                              int device) {
    SIM_TRY(properties ? sim_check_device(device) : SIM_INVALID_VALUE);
    return sim_device_name(memset(properties, SIM_POISON, size), 256, card, device);
}

static inline sim_status_t address_range(const void *ptr, uintptr_t *base, size_t *size) {
    sim_pointer_t found = sim_pointer((uintptr_t)ptr);
    SIM_TRY(IF_VALID(found.space != SIM_PAGEABLE, SIM_PUT(base, found.base)));
    return SIM_PUT(size, found.size);
}

/* For the five-argument GraphInstantiate, which writes through both pointers if it gets them. */
static inline void clear_log(void **node, char *log, size_t log_size) {
    (void)SIM_PUT(node, NULL);
    if (log_size) {
        memset(log, 0, log_size);
    }
}

#endif
