#include "region.h"

#include "failure.h"
#include "panel.h"

bool region_reserve(region *r, size_t bytes) {
    infiniDevice_t type;
    int id;
    infinirtDeviceProperties_t device = {.struct_size = sizeof device};
    if (!succeeded(infinirtGetDevice(&type, &id)) ||
        !succeeded(infinirtGetDeviceProperties(type, id, &device))) {
        return false;
    }
    if (!(device.capabilities & INFINIRT_CAP_VIRTUAL_MEMORY)) {
        *r = (region){.size = bytes, .committed = bytes};
        return succeeded(infinirtMalloc((void **)&r->data, bytes));
    }
    *r = (region){.size = bytes, .granule = device.map_granularity};
    return succeeded(infinirtMemReserve((void **)&r->data, PIECES(bytes, r->granule) * r->granule));
}

bool region_grow(region *r, size_t bytes) {
    if (bytes <= r->committed) {
        return true;
    }
    size_t end = PIECES(bytes, r->granule) * r->granule;
    bool ok = succeeded(infinirtMemCommit(r->data + r->committed, end - r->committed));
    r->committed = ok ? end : r->committed;
    return ok;
}

bool region_release(region *r) {
    bool ok = (r->granule || FAIL("a model can sleep only on a device with virtual memory")) &&
              (!r->committed || succeeded(infinirtMemDecommit(r->data, r->committed)));
    r->committed = ok ? 0 : r->committed;
    return ok;
}
