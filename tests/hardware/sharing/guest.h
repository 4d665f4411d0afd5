/* Checks of this library in one process with another CUDA library, the guest. A guest supplies one
 * piece of work, and every guest then meets the same situations. They run on a bare GPU machine, so
 * they do without cmocka. guests.py mirrors the `guest` struct. */
#ifndef TESTS_HARDWARE_GUEST_H
#define TESTS_HARDWARE_GUEST_H

#include <cuda.h>
#include <stdbool.h>

#include <infini/rt.h>

/* The work's input and output are square matrices of floats, each larger than one pool mapping. */
enum { SIDE = 1024, COUNT = SIDE * SIDE, BYTES = COUNT * sizeof(float), SKIPPED = 77 };

typedef struct {
    const char *name;
    void (*run)(void);
} sharing_case;

/* Each case has a process of its own, in which `open` is called with GPU 0 current. A function that
 * fails ends that process. Only `twice` is required; the driver stands in for the others. */
typedef struct {
    void (*open)(void);
    void (*close)(void);
    /* Enqueues out = 2 * in. */
    void (*twice)(float *out, const float *in, CUstream stream);
    CUstream (*new_stream)(void);
    float *(*new_matrix)(void);
    /* Captures `twice` in global mode, calls `meanwhile` before the capture ends, then launches the
     * graph and waits for it. */
    void (*capture)(float *out, const float *in, void (*meanwhile)(void));
    const sharing_case *own_cases; /* until one with no name */
} guest;

/* Runs the cases whose names contain `filter`, or all if it is NULL, and returns an exit status. */
int run_cases(const guest *g, const char *filter);

void fail(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void skip(const char *reason) __attribute__((noreturn));
void need_two_gpus(void);
/* GPU 0's, such as 90. */
int architecture(void);

#define OURS(call) ((call) ? fail("%s: %s", #call, infinirtGetLastErrorMessage()) : (void)0)
/* For any library whose success is 0. */
#define THEIRS(call) check_theirs((int)(call), #call)
void check_theirs(int status, const char *call);

/* cases.c */
extern const guest *current_guest;
extern const sharing_case common_cases[];
infinirtStream_t our_stream(void);
CUstream driver_stream(void);
/* Fills a matrix with numbers that depend on `seed`, and checks one for `factor` times those. */
void fill(float *matrix, int seed, infinirtStream_t stream);
void expect(const float *matrix, int seed, float factor, infinirtStream_t stream);
/* Fails unless a capture of the guest's survives `meanwhile`. */
void capture_survives(void (*meanwhile)(void));

/* disturbances.c: calls of ours that must leave another library's capture whole. */
extern const sharing_case disturbances[];
/* The conformance suite's kernels, as PTX. */
const char *suite_kernels(void);

#endif
