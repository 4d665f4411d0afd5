/* This library and its peers, behind one interface, so that each row is written once. */
#ifndef BENCH_CONTENDERS_H
#define BENCH_CONTENDERS_H

#include "work.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A contender's way to do some work repeatedly: set up once, and never torn down. */
typedef struct {
    void *(*prepare)(const void *work); /* NULL if it cannot run on this machine */
    void (*run)(void *prepared, size_t repetitions);
} bench_method;

typedef enum {
    BENCH_REPLAY, /* a bench_graph, built once and run to its end */
    BENCH_LOOP,   /* a bench_loop, on all threads */
    BENCH_LAUNCH, /* a size_t: this many empty tasks are launched, and then waited for */
    BENCH_METHODS
} bench_method_kind;

typedef struct {
    const char *name;
    bench_method methods[BENCH_METHODS]; /* zeroed where it does not compete */
} bench_contender;

extern const bench_contender bench_ours;

/* A peer's file calls this from a constructor. */
void bench_add_peer(const bench_contender *peer);

/* The threads that every contender gets, the caller included. */
unsigned bench_threads(void);

enum { BENCH_MAX_CONTENDERS = 8 };

/* Those that compete in this kind, ours first. Returns how many. */
size_t bench_contenders(bench_method_kind kind, const bench_contender **contenders);

bench_side bench_prepare(const bench_contender *contender, bench_method_kind kind,
                         const void *work);

/* Measures the row, if it is wanted, on everyone that competes. */
void bench_compete(const bench_row *row, bench_method_kind kind, const void *work);

/* For rows of ours alone. */
infinirtStream_t bench_make_stream(bool non_blocking);
infinirtKernel_t bench_make_empty_kernel(void);
void bench_launch_graph(const bench_graph *graph, infinirtStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
