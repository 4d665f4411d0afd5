#include "base/thread.h"

__attribute__((used)) _Thread_local rt_thread_state rt_thread_storage;

#ifdef RT_HAS_THREAD_OFFSET
/* Other files see it as a constant, so that each function tests it only once. */
intptr_t rt_writable_thread_offset __asm__("rt_thread_offset");

/* A TLS descriptor is a function and its argument. For static TLS the function returns the
 * argument, and in an executable the linker puts the offset in place of the descriptor. */
__attribute__((constructor)) static void find_static_offset(void) {
    const intptr_t *descriptor;
    __asm__("lea rt_thread_storage@tlsdesc(%%rip), %0" : "=a"(descriptor));
    const intptr_t offset = rt_look_up_thread_offset();
    if (offset == (intptr_t)descriptor || offset == descriptor[1]) {
        rt_writable_thread_offset = offset;
    }
}
#endif
