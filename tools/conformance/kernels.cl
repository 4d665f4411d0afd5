/* The conformance suite's kernels for OpenCL devices. */

kernel void axpb_u32(global uint *dst, global const uint *src, uint a, uint b, uint count) {
    size_t i = get_global_id(0);
    if (i < count) {
        dst[i] = a * src[i] + b;
    }
}

/* OpenCL C has no clock. Each turn is a chain of two multiplications and a store, which takes more
 * than a nanosecond on any processor. */
kernel void spin_ns(ulong ns) {
    volatile uint state = 3;
    for (ulong turn = 0; turn < ns; ++turn) {
        uint value = state;
        state = value * value * value + 2;
    }
}
