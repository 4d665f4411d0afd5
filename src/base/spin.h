/* Waiting: by spinning, by sleeping on a word, and for a lock that is held for nanoseconds. */
#ifndef RT_SPIN_H
#define RT_SPIN_H

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/compiler.h"

/* Data that different threads write is kept this far apart: CPUs fetch lines in pairs. */
enum { RT_CACHE_SPAN = 128 };

static inline void rt_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Any address will do. On x86 compilers emit this instruction only when told of a newer CPU. */
static inline void rt_prefetch_to_write(const void *address) {
#if defined(__x86_64__)
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* A quicker clock than rt_now_ns, for tuning only: its unit is a nanosecond within a factor of two,
 * and it may jump when a thread changes CPU. */
static inline uint64_t rt_rough_ns(void) {
#if defined(__x86_64__)
    uint64_t cycles = __builtin_ia32_rdtsc();
    return cycles / 4 + cycles / 8;
#else
    return rt_now_ns();
#endif
}

static inline struct timespec rt_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / 1000000000U), (long)(ns % 1000000000U)};
}

static inline void rt_nap(uint64_t ns) {
    struct timespec length = rt_timespec(ns);
    syscall(SYS_nanosleep, &length, NULL); /* libc's is a cancellation point */
}

/* Sleeps while `*word` is `value`, for at most `timeout_ns` unless that is 0. May end early. */
static inline void rt_futex_wait(atomic_uint *word, unsigned value, uint64_t timeout_ns) {
    struct timespec timeout = rt_timespec(timeout_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, timeout_ns ? &timeout : NULL, NULL, 0);
}

static inline void rt_futex_wake(atomic_uint *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* One more round of waiting for a lock, whose holder may have lost its CPU. */
static inline void rt_back_off(unsigned round) {
    if (round < 7) {
        for (unsigned i = 0; i < 2U << round; i++) {
            rt_relax();
        }
    } else if (round < 16) {
        sched_yield();
    } else {
        rt_nap(50000);
    }
}

/* Unlike a mutex, it costs one atomic instruction and not two. */
typedef atomic_bool rt_spinlock;

static inline bool rt_spin_try_lock(rt_spinlock *lock) {
    return !atomic_exchange_explicit(lock, true, memory_order_acquire);
}

static inline void rt_spin_lock(rt_spinlock *lock) {
    for (unsigned round = 0; RT_UNLIKELY(!rt_spin_try_lock(lock)); round++) {
        rt_back_off(round);
    }
}

static inline void rt_spin_unlock(rt_spinlock *lock) {
    atomic_store_explicit(lock, false, memory_order_release);
}

/* The right to do something that may take long and run users' code, such as a replay. Whoever wants
 * it next sleeps. It is 0 while free, 1 while taken, and 2 if somebody is waiting for it too. */
typedef atomic_uint rt_token;

static inline bool rt_token_try_take(rt_token *token) {
    unsigned free_token = 0;
    return atomic_compare_exchange_strong(token, &free_token, 1);
}

static inline void rt_token_take(rt_token *token) {
    if (RT_UNLIKELY(!rt_token_try_take(token))) {
        while (atomic_exchange(token, 2)) {
            rt_futex_wait(token, 2, 0);
        }
    }
}

static inline bool rt_token_is_wanted(const rt_token *token) { return *token == 2; }

static inline void rt_token_give(rt_token *token) {
    if (RT_UNLIKELY(atomic_exchange(token, 0) == 2)) {
        rt_futex_wake(token);
    }
}

#define RT_PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define RT_POKE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)

#endif
