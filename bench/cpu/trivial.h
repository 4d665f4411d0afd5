#ifndef BENCH_TRIVIAL_H
#define BENCH_TRIVIAL_H

#ifdef __cplusplus
extern "C" {
#endif

/* The least that a call into a shared library can do and still give two results. */
int bench_trivial_call(int *first, int *second);

#ifdef __cplusplus
}
#endif

#endif
