/* What the parts of the simulated device share. One lock guards all of it. */
#ifndef TESTS_SIMULATOR_STATE_H
#define TESTS_SIMULATOR_STATE_H

#include <pthread.h>
#include <string.h>

#include "sim.h"

/* objects.c: allocation, lists and handles. The simulator aborts when the host is out of memory. */
void *sim_new(size_t size); /* zeroed */

typedef struct {
    void **items;
    size_t count, capacity;
} list_t;

void list_insert(list_t *list, size_t index, void *item);
void list_push(list_t *list, void *item);
void list_erase(list_t *list, size_t index);
void list_remove(list_t *list, const void *item);
void list_merge(list_t *list, const list_t *from); /* adds the items that it lacks */
void list_free(list_t *list);

typedef enum {
    STREAM = 1,
    EVENT,
    MODULE,
    FUNCTION,
    GRAPH,
    EXEC,
    USER_OBJECT,
    PHYSICAL,
    CONDITION,
    HANDLE_KINDS
} handle_kind_t;

/* The next handle of a kind is the one that was closed last. */
void *handle_open(handle_kind_t kind, void *object);
void *handle_object(handle_kind_t kind, const void *handle); /* NULL unless it is open */
void handle_close(void *handle);

/* One piece of work, in a stream or in a graph. */
typedef struct builtin builtin_t;
typedef struct body body_t;
enum { MAX_PARAMS = 5 };
typedef struct {
    sim_work_kind_t kind;
    union {
        sim_copy_t copy; /* a fill has its value in `src`, and a free has only `dst` */
        struct {
            const builtin_t *builtin;
            void *function;
            uint64_t serial, args[23];
            unsigned grid[3], block[3], shared_bytes;
            sim_attributes_t attributes;
        } kernel;
        struct {
            body_t *body;
            void *graph, *condition; /* of a loop */
        } nested;
        struct {
            void (*fn)(void *);
            void (*callback)(void *, int, void *);
            void *user, *stream;
        } host;
    };
} work_t;

/* schedule.c: queued work, as one graph of dependencies. */
enum { NO_DEVICE = -1 };
typedef struct op op_t;
typedef struct edge {
    op_t *from, *to;
    struct edge *next;
} edge_t;

struct op {
    work_t work;
    int device;
    unsigned references;
    bool wanted, done;
    uint64_t time; /* when a device that never idles would have finished it */
    void *staging; /* freed when it is done */
    body_t *body;  /* released when it is done */
    op_t *older, *newer;
    edge_t *waiters;
    size_t edge_count, unfinished;
    edge_t edges[];
};

/* The op stays valid until work next runs; `op_set` keeps it longer. NULLs in `after` are ignored.
 */
op_t *op_queue(const work_t *work, int device, op_t *const *after, size_t count);
void op_set(op_t **slot, op_t *op);
bool op_pending(const op_t *op);
op_t *op_writing_pageable(uintptr_t address, size_t size); /* the last pending one, or NULL */
/* Whatever waits for `op`, which is running, waits for `successor` instead. */
void op_hand_over(op_t *op, op_t *successor);
void op_start_callback(op_t *op);
/* These give the device's fault. Waiting releases the lock. */
sim_status_t op_wait(op_t *op, int device);
sim_status_t op_poll(op_t *op, int device, unsigned *polls);
sim_status_t device_wait(int device);
/* The wait that a call makes, unasked, before it takes something away. It breaks no capture. */
sim_status_t device_wait_implicitly(int device);
void schedule_drain(void);
void schedule_relieve(void);
bool on_callback_thread(void);

/* streams.c */
typedef struct capture capture_t;
typedef struct {
    sim_stream_info_t info;
    bool legacy;
    op_t *tail;
    unsigned polls;
    capture_t *capture;
    list_t frontier; /* the nodes that the next captured one follows */
} stream_t;

sim_status_t stream_find(void *handle, stream_t **stream);
/* As stream_find, for a call that uses the stream: checks the rules of capture and faults. */
sim_status_t stream_use(void *handle, stream_t **stream);
op_t *stream_queue(stream_t *stream, const work_t *work, op_t *also_after);
void stream_submit(stream_t *stream, const work_t *work); /* queues or captures */

/* graphs.c: the contents of a graph, shared with its executables and their launches. */
typedef struct {
    work_t work;
    int device;
    size_t index;
    body_t *body;
    list_t after, before;     /* the nodes that it follows, and those that follow it */
    void *params[MAX_PARAMS]; /* for sim_node_kernel */
} node_t;

struct body {
    unsigned references, executables;
    bool has_graph;
    list_t nodes, roots, user_objects, conditions;
};

typedef struct {
    body_t *body;
    const body_t *origin; /* the one that it was made from; only compared */
    work_t *patched;      /* NULL, or each node's work in place of the body's */
    int device;
    op_t *last_launch;
} exec_t;

void *graph_create(void);
body_t *body_retain(body_t *body);
void body_release(body_t *body);
/* Queues the nodes after `start`, and returns an op that follows them all. */
op_t *body_queue(const body_t *body, const work_t *patched, op_t *start);

/* nodes.c. The node takes `after`. */
node_t *node_add(body_t *body, const work_t *work, int device, list_t after);

/* loops.c. A condition's handle leads to its value, an unsigned. */
bool body_has_loop(const body_t *body);
bool loops_are_valid(const body_t *body);
void loop_run(op_t *op);

/* capture.c */
struct capture {
    uint64_t id;
    int mode;
    pthread_t thread;
    bool invalid;
    void *graph;
    list_t streams; /* the first one began it */
};

capture_t *capture_by_id(uint64_t id);
sim_status_t capture_break(capture_t *capture, sim_status_t status); /* returns `status` */
sim_status_t capture_break_for_wait(int device);
sim_status_t capture_check_unsafe(void);
sim_status_t capture_check_legacy(int device, bool breaks);
sim_status_t capture_join(stream_t *stream, capture_t *capture, const list_t *frontier);
void capture_add(stream_t *stream, const work_t *work);
/* Whether every node comes before the end of the stream that began the capture. */
bool capture_is_joined(const capture_t *capture);
void capture_forget(stream_t *stream);

/* memory.c. A `reader` is the device whose kernel makes the access, or NO_DEVICE for a copy. */
bool memory_valid(uintptr_t address, size_t size, sim_space_t space, int reader);
void memory_read(void *to, uintptr_t address, size_t size);
void memory_write(uintptr_t address, const void *from, size_t size);
void memory_copy(uintptr_t dst, uintptr_t src, size_t size);
void memory_release(uintptr_t address);
/* A module's variable, which counts as no allocation. */
void *memory_add_global(size_t size);
void memory_remove_global(void *ptr);

/* copies.c and kernels.c: false is a fault. */
bool copy_run(const sim_copy_t *copy);
bool fill_run(const sim_copy_t *fill);
bool kernel_run(op_t *op);
sim_status_t copy_describe(work_t *work, sim_copy_t copy);
sim_status_t fill_describe(work_t *work, void *ptr, int value, size_t size);
sim_status_t kernel_describe(work_t *work, void *handle, const sim_launch_t *launch, int device);

/* calls.c */
typedef struct {
    unsigned retained;
    bool doomed, reaches_peer;
    sim_status_t fault;
    size_t used_bytes;
    stream_t legacy, partition_default;
    list_t blocking_streams;
} device_t;

typedef struct {
    pthread_mutex_t lock;
    device_t devices[SIM_DEVICE_COUNT];
    sim_live_t live;
    sim_shape_t last_graph;
    size_t pending, memory_cap, graph_cap;
    uint64_t random, device_waits;
    _Atomic unsigned quirks;
    bool held, refuse_updates;
    sim_site_t *sites;
    struct {
        char name[64];
        uint64_t countdown;
        sim_status_t status;
        const char *hit;
    } failure;
    struct {
        char name[64];
        void (*fn)(void *);
        void *user;
    } hook;
} state_t;

extern state_t sim;

bool site_matches(const sim_site_t *site, const char *name);

#endif
