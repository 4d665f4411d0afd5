/* What a test can ask of a simulated vendor library. See CMakeLists.txt for how to run on one.
 *
 *     const sim_control_t *sim = sim_control("nvidia");
 *     sim->fail_call("cuMemAlloc", 1, SIM_OUT_OF_MEMORY);
 *
 * Each library has two devices and its own state. Every function here is thread-safe, and none
 * counts as a call. A call is named by its symbol, with or without the "_v2". A card is called
 * "Simulated " and then its vendor's name, or else INFINIRT_SIM_NAME. */
#ifndef TESTS_SIMULATOR_CONTROL_H
#define TESTS_SIMULATOR_CONTROL_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIM_DEVICE_COUNT = 2, SIM_POISON = 0xa5 /* what new and freed memory reads as */ };

/* The CUDA driver's numbers; other fronts translate them. */
#define SIM_STATUSES(X)                                                                            \
    X(OK, 0)                                                                                       \
    X(INVALID_VALUE, 1)                                                                            \
    X(OUT_OF_MEMORY, 2)                                                                            \
    X(NOT_INITIALIZED, 3)                                                                          \
    X(NO_DEVICE, 100)                                                                              \
    X(INVALID_DEVICE, 101)                                                                         \
    X(INVALID_IMAGE, 200)                                                                          \
    X(INVALID_CONTEXT, 201)                                                                        \
    X(INVALID_HANDLE, 400)                                                                         \
    X(ILLEGAL_STATE, 401)                                                                          \
    X(NOT_FOUND, 500)                                                                              \
    X(NOT_READY, 600)                                                                              \
    X(ILLEGAL_ADDRESS, 700)                                                                        \
    X(LAUNCH_OUT_OF_RESOURCES, 701)                                                                \
    X(PEER_ACCESS_ALREADY_ENABLED, 704)                                                            \
    X(CONTEXT_IS_DESTROYED, 709)                                                                   \
    X(HOST_MEMORY_ALREADY_REGISTERED, 712)                                                         \
    X(HOST_MEMORY_NOT_REGISTERED, 713)                                                             \
    X(NOT_PERMITTED, 800)                                                                          \
    X(NOT_SUPPORTED, 801)                                                                          \
    X(STREAM_CAPTURE_UNSUPPORTED, 900)                                                             \
    X(STREAM_CAPTURE_INVALIDATED, 901)                                                             \
    X(STREAM_CAPTURE_MERGE, 902)                                                                   \
    X(STREAM_CAPTURE_UNMATCHED, 903)                                                               \
    X(STREAM_CAPTURE_UNJOINED, 904)                                                                \
    X(STREAM_CAPTURE_ISOLATION, 905)                                                               \
    X(STREAM_CAPTURE_IMPLICIT, 906)                                                                \
    X(CAPTURED_EVENT, 907)                                                                         \
    X(STREAM_CAPTURE_WRONG_THREAD, 908)                                                            \
    X(GRAPH_EXEC_UPDATE_FAILURE, 910)                                                              \
    X(UNKNOWN, 999)

#define SIM_ENUMERATOR(name, value) SIM_##name = (value),
typedef enum { SIM_STATUSES(SIM_ENUMERATOR) } sim_status_t;

/* Ways for a library to differ from what a plugin assumes. INFINIRT_SIM_QUIRKS takes the same names
 * in lower case, such as "swapped_copy_kinds,no_capture". */
#define SIM_QUIRKS(X)                                                                              \
    X(SWAPPED_COPY_KINDS, 0)  /* the numbers of H2D and D2H change places */                       \
    X(OTHER_NOT_READY, 1)     /* "not ready" is 34, as before CUDA 10.1 */                         \
    X(OTHER_OUT_OF_MEMORY, 2) /* "out of memory" is 10007 */                                       \
    X(SWAPPED_EVENT_FLAGS, 3) /* so are the bits for blocking and for no timing */                 \
    X(NO_CAPTURE, 4)          /* the symbols exist, but beginning a capture is unsupported */      \
    X(EAGER_CAPTURE, 5)       /* captured work runs at once, and the graph is empty */             \
    X(NO_VIRTUAL_MEMORY, 6)   /* reserving addresses is unsupported */                             \
    X(NO_PEER_ACCESS, 7)      /* the devices cannot reach each other's memory */                   \
    X(NO_DEVICES, 8)                                                                               \
    X(FREE_ABOVE_TOTAL, 9)   /* more memory is reported free than there is */                      \
    X(REVERSED_DEVICES, 27)  /* this process numbers the two cards the other way round */          \
    X(FREES_DO_NOT_WAIT, 20) /* freeing, unpinning and unloading wait for no queued work */        \
    X(LOST_PATCHES, 21)      /* a patch of a graph succeeds, and changes nothing */                \
    X(SINGLE_PASS_LOOPS, 22) /* a loop node runs its body at most once */                          \
    X(STRICT_PITCHES, 23)    /* a 2D copy on the device needs pitches that are multiples of 512 */

#define SIM_QUIRK_BIT(name, bit) SIM_QUIRK_##name = 1 << (bit),
enum { SIM_QUIRKS(SIM_QUIRK_BIT) };

/* What is alive now, over both devices. */
typedef struct {
    size_t streams, events, modules, graphs, execs, user_objects, captures;
    size_t allocations, device_bytes; /* both include the memory behind mappings */
    size_t reservations, mappings;
    size_t host_allocations, host_bytes, registrations;
} sim_live_t;

/* A chain of n nodes has n - 1 edges and a longest path of n. */
typedef struct {
    size_t nodes, edges, longest_path;
} sim_shape_t;

typedef struct {
    /* Decides the order of unordered work. INFINIRT_SIM_SEED sets the first seed. */
    void (*seed)(uint64_t seed);
    /* Zeroes the call counts, and lifts failures, caps, refusals, quirks, holds and faults. */
    void (*reset)(void);

    /* Calls since `reset`: of one name or, with NULL, of all. */
    uint64_t (*calls)(const char *name);
    /* Makes the `nth` call from now (1 is the next; 0 is none) return `status`, once. With a NULL
     * name every call counts, except those that only read or switch the thread's own state. A
     * failed call does nothing, but one that destroys, frees or ends a capture still does that. */
    void (*fail_call)(const char *name, uint64_t nth, sim_status_t status);
    /* The call that the last `fail_call` has hit, or NULL if none yet. */
    const char *(*failed_call)(void);
    /* The device's next wait or query finds an illegal address, which then sticks. */
    void (*inject_fault)(int device);

    /* Each device's memory (16 GiB at first; only what is touched costs host memory), and the
     * executable graphs that may live at once. Past them calls are out of memory. */
    void (*cap_memory)(size_t bytes);
    void (*cap_graphs)(size_t count);
    void (*refuse_updates)(bool refuse); /* of whole executables, and of their nodes */
    void (*set_quirks)(unsigned quirks); /* SIM_QUIRK_* */

    /* Work runs only when something waits for it, when it has been polled a few times, when a host
     * function has been behind it for 20 ms, or when thousands of pieces are queued. While held,
     * only waiting runs it. */
    void (*hold)(bool held);
    size_t (*pending)(void); /* queued work, event records and waits included */
    void (*drain)(void);     /* runs all of it, and the destructors of user objects */

    sim_live_t (*live)(void);
    bool (*has_context)(int device);
    sim_shape_t (*last_graph)(void); /* the last one instantiated, or used for an update */

    /* Runs `fn` once, just before the next call of that name is carried out: on the calling thread,
     * and free to make calls of its own. `reset` clears it. */
    void (*before_call)(const char *name, void (*fn)(void *user), void *user);
    /* The calls since `reset` that waited for a whole device. */
    uint64_t (*device_waits)(void);
} sim_control_t;

/* A module with the built-in kernels that most tests use:
 *   axpb_u32(uint32_t *dst, const uint32_t *src, uint32_t a, uint32_t b, uint32_t count)
 *       dst[i] = a * src[i] + b for each thread i < count
 *   spin_ns(uint64_t ns)
 *   empty() */
#define SIM_MODULE_IMAGE ".entry axpb_u32\n.entry spin_ns\n.entry empty\n"

typedef struct {
    uint32_t *dst;
    const uint32_t *src;
    uint32_t a, b, count;
} sim_axpb_args_t;

#ifdef SIM_ROOT
/* Loads the front, if the plugin has not yet, and gives its controls. */
static inline const sim_control_t *sim_control(const char *front) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s/control.so", SIM_ROOT, front);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fprintf(stderr, "no simulator: %s\n", dlerror());
        abort();
    }
    return ((const sim_control_t *(*)(void))dlsym(library, "infinirtSimControl"))();
}
#endif

#endif
