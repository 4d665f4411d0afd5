/* The library's thread-local state. It is all here, and small, so that it fits in static TLS, which
 * is fast to reach but scarce for a library that is loaded with dlopen. */
#ifndef RT_THREAD_H
#define RT_THREAD_H

#include <stdbool.h>

#include "base/compiler.h"

/* One level of the work that a thread is inside: an operation, a replay, or the tasks of a CPU
 * queue. A worker that helps with a parallel loop takes on the frames of the loop's caller. */
typedef struct rt_frame {
    const struct rt_frame *outer;
    struct rt_stream *stream; /* NULL in a queue's own frame */
    void *handle;             /* what `run` is given; it outlives the stream's destruction */
    const void *recording;    /* that this frame replays, if any */
    bool runs_in_place;       /* work that is launched on `handle` is done within the call */

    /* A frame inherits these from the one around it. */
    bool in_replay;
    void *queue;           /* the innermost CPU queue whose task this is part of */
    uint64_t submitted_at; /* rt_queued_replays when that task was launched */
} rt_frame;

typedef struct {
    struct rt_device *device;  /* the current device; NULL stands for the CPU */
    struct rt_device *entered; /* known to be the vendor's current one; see rt_device_enter */
    const rt_frame *frame;
    struct rt_stream *null_stream; /* what NULL means on the CPU while this thread records it */
    struct rt_error *error;
    struct rt_trace_buffer *trace;
    struct rt_stream_cache *pool_cache;
    const struct rt_shared_loop *loop;           /* the innermost one that this thread works on */
    void *caught, *exit;                         /* see base/unwind.h */
    uintptr_t deep_stack_begin, deep_stack_size; /* see rt_may_run_others_work */
    int id;            /* the kernel's; 0 until rt_may_run_others_work has been asked */
    int untimed_loops; /* how many more quick loops it runs before it times one */
    unsigned error_serial;
    uint8_t guard_depth; /* guarded calls and internal captures that this thread is inside */
    bool in_callback;    /* a host function or log callback, where calls are refused */
    bool is_exiting;     /* its pthread_exit is held up; see base/unwind.h */
    bool in_release;     /* an operation's deferred `release` */
} rt_thread_state;

extern _Thread_local rt_thread_state rt_thread_storage RT_HIDDEN;

#if defined(__x86_64__) && !defined(__clang_analyzer__)
/* The compilers' TLS models either cost a call for each use, or make dlopen fail once static TLS is
 * used up. So this is a TLS descriptor, which works in any case, with a short cut: the offset from
 * the thread pointer if all threads have the same one, and otherwise 0. */
extern const intptr_t rt_thread_offset RT_HIDDEN;
#define RT_HAS_THREAD_OFFSET

/* It steps over the red zone. Before 2.40, glibc may overwrite vector registers here. */
static inline intptr_t rt_look_up_thread_offset(void) {
    intptr_t offset;
    __asm__("lea -128(%%rsp), %%rsp\n"
            "lea rt_thread_storage@tlsdesc(%%rip), %%rax\n"
            "call *rt_thread_storage@tlscall(%%rax)\n"
            "lea 128(%%rsp), %%rsp"
            : "=a"(offset)
            :
            : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
              "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"
#ifdef __AVX512F__
              ,
              "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24",
              "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k1", "k2", "k3", "k4"
#endif
    );
    return offset;
}

RT_ALWAYS_INLINE rt_thread_state *rt_this_thread(void) {
#if defined(__clang__) || __GNUC__ >= 11
    char *thread_pointer = __builtin_thread_pointer();
#else
    char *thread_pointer;
    __asm__("mov %%fs:0, %0" : "=r"(thread_pointer));
#endif
    return (rt_thread_state *)(thread_pointer + (RT_LIKELY(rt_thread_offset)
                                                     ? rt_thread_offset
                                                     : rt_look_up_thread_offset()));
}

/* NULL where finding it takes a call, for which the caller would have to save registers. */
#define rt_thread_if_near() (RT_LIKELY(rt_thread_offset) ? rt_this_thread() : NULL)
#define rt_thread (*rt_this_thread())
#else
#define rt_thread_if_near() (&rt_thread_storage)
#define rt_thread rt_thread_storage
#endif

/* Whether waiting for the CPU device would mean waiting for this thread. */
static inline bool rt_inside_queued_work(void) { return rt_thread.frame && rt_thread.frame->queue; }

#endif
