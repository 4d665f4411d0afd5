#include "memory/mapping.h"

#include <sys/resource.h>

enum { LEAST_ROOMY_BYTES = 64 << 20 };

size_t rt_addresses_for(const rt_device *device, size_t size, size_t growth) {
    /* Under `ulimit -v` spare addresses are taken from the rest of the program. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        return size;
    }
    size_t most = RT_MAX(device->properties.total_bytes * 2, LEAST_ROOMY_BYTES);
    return RT_MAX(size, RT_MIN(RT_MAX(RT_MIN(size, most) * growth, LEAST_ROOMY_BYTES), most));
}

static infiniStatus_t map_one_by_one(rt_device *device, char *ptr, size_t size, size_t piece) {
    for (size_t done = 0; done < size; done += piece) {
        infiniStatus_t status = device->ops.map(device->self, ptr + done, piece);
        if (status != RT_OK) {
            while (done) {
                device->ops.unmap(device->self, ptr + (done -= piece), piece);
            }
            return status;
        }
    }
    return RT_OK;
}

infiniStatus_t rt_map_pieces(rt_device *device, char *ptr, size_t size, size_t piece) {
    return device->ops.map_pieces ? RT_CALL(device, map_pieces, ptr, size, piece)
                                  : RT_ON_DEVICE(device, map_one_by_one(device, ptr, size, piece));
}
