/* The simulated device, as its fronts see it. It behaves as CUDA is documented to, except where
 * a front's traits say otherwise. Call these functions only inside SIM_RUN, which holds the lock.
 */
#ifndef TESTS_SIMULATOR_SIM_H
#define TESTS_SIMULATOR_SIM_H

#include "../control.h"

#define SIM_EXPORT __attribute__((visibility("default")))
#define SIM_TRY(call)                                                                              \
    do {                                                                                           \
        sim_status_t tried = (call);                                                               \
        if (tried) {                                                                               \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

typedef struct {
    bool needs_init;          /* calls fail until sim_init */
    bool implicit_context;    /* a thread starts on device 0, and any use initialises its device */
    bool own_device_only;     /* a stream may be used only while its device is current */
    bool unordered_default;   /* the NULL stream is ordered with no other */
    bool blocking_calls_race; /* frees, and blocking copies and fills, wait for no queued work */
    bool pageable_blocks;     /* an asynchronous copy of pageable memory waits */
    bool exact_args_size;     /* packed kernel arguments may not have padding at their end */
    bool captures_per_device; /* a device synchronisation breaks only that device's captures */
    bool module_calls_wait;   /* loading and unloading wait for the device, as frees do */
    bool unpinning_waits;     /* so does unregistering host memory */
    size_t alignment;
} sim_traits_t;

/* Each front defines this. */
extern const sim_traits_t sim_traits;

/* Calls. */
enum {
    SIM_ANY_TIME = 1,  /* works before initialisation */
    SIM_CONTEXT = 2,   /* needs a current device, and reports its fault */
    SIM_UNSAFE = 4,    /* prohibited by the capture modes */
    SIM_RELEASES = 8,  /* does its work even when it is made to fail */
    SIM_RELIABLE = 16, /* is made to fail only by name */
};

typedef struct sim_site {
    const char *name;
    unsigned rules;
    uint64_t calls;
    struct sim_site *next;
} sim_site_t;

sim_status_t sim_enter(sim_site_t *site);
sim_status_t sim_leave(sim_status_t status);
bool sim_call_is_failing(void);

/* Declares `result` and sets it to the outcome of `action`, run as the enclosing function's call.
 */
#define SIM_RUN(result, call_rules, action)                                                        \
    static sim_site_t site = {.name = __func__, .rules = (call_rules)};                            \
    sim_status_t result = sim_enter(&site);                                                        \
    (result) = sim_leave((result) ? (result) : (action))

#define IF_VALID(condition, action) ((condition) ? (action) : SIM_INVALID_VALUE)

/* Stores `value` through a caller's pointer, which may be NULL. */
#define SIM_PUT(out, value) ((out) ? (*(out) = (value), SIM_OK) : SIM_INVALID_VALUE)

const char *sim_status_name(sim_status_t status); /* NULL for an unknown one; needs no lock */
bool sim_quirk(unsigned quirk);                   /* needs no lock */

/* Devices. Each has one context, its primary one. */
enum {
    SIM_PROCESSORS = 12,
    SIM_MAX_THREADS = 1024,
    SIM_DEFAULT_SHARED_BYTES = 48 << 10,
    SIM_MAX_SHARED_BYTES = 227 << 10,
    SIM_GREATEST_PRIORITY = -5,
    SIM_GRANULARITY = 2 << 20,
};

sim_status_t sim_init(void);
sim_status_t sim_device_count(int *count);
sim_status_t sim_check_device(int device);
sim_status_t sim_device_name(char *name, int size, const char *vendor, int device);
sim_status_t sim_context_retain(int device);
sim_status_t sim_context_release(int device);
bool sim_context_active(int device);
int sim_current(void); /* -1 for none */
sim_status_t sim_context_state(int device, unsigned *flags, int *active);
void sim_set_current(int device);
/* A thread may be in a partition of its device, a green context, which has a NULL stream of its
 * own. */
bool sim_in_partition(void);
void sim_set_partition(bool inside);
sim_status_t sim_select_device(int device); /* only makes it current */
sim_status_t sim_priority_range(int *least, int *greatest);
sim_status_t sim_set_device(int device); /* initialises it and makes it current */
sim_status_t sim_can_access_peer(int *can, int device, int peer);
sim_status_t sim_enable_peer(int peer);
sim_status_t sim_synchronize(void);

/* Memory. */
typedef enum { SIM_PAGEABLE, SIM_PINNED, SIM_DEVICE } sim_space_t;

typedef struct {
    sim_space_t space;
    int device;
    uintptr_t base, range_base; /* of the allocation or mapping; of the reservation around it */
    size_t size, range_size;
    unsigned access; /* of a mapping: a bit for each device that may use it; else all bits */
} sim_pointer_t;

size_t sim_total_bytes(void);
sim_status_t sim_memory_info(size_t *free_bytes, size_t *total_bytes);
sim_status_t sim_allocate(void **ptr, size_t size);
sim_status_t sim_free(void *ptr);
sim_status_t sim_allocate_async(void **ptr, size_t size, void *stream_handle);
sim_status_t sim_free_async(void *ptr, void *stream_handle);
sim_status_t sim_host_allocate(void **ptr, size_t size);
sim_status_t sim_host_free(void *ptr);
sim_status_t sim_host_register(void *ptr, size_t size);
sim_status_t sim_host_unregister(void *ptr);
sim_pointer_t sim_pointer(uintptr_t address);

sim_status_t sim_address_reserve(void **ptr, size_t size, size_t alignment);
sim_status_t sim_address_free(uintptr_t address, size_t size);
sim_status_t sim_physical_create(void **physical_handle, size_t size, int device);
/* Another handle to the memory behind a mapping. */
/* Sharing with another process. A key has 8 bytes. */
sim_status_t sim_share_export(void *key, void *ptr);
sim_status_t sim_share_open(void **ptr, const void *key);
sim_status_t sim_share_close(void *ptr);
/* Which physical card has this number in this process. */
int sim_card_of(int device);
sim_status_t sim_pci_address(char *text, int size, int device);
sim_status_t sim_physical_retain(void **physical_handle, uintptr_t address);
/* The ways in which it may be shared, in the front's own bits. NULL for a bad handle. */
unsigned *sim_physical_sharing(void *physical_handle);
sim_status_t sim_physical_release(void *physical_handle);
sim_status_t sim_map(uintptr_t address, size_t size, void *physical_handle);
sim_status_t sim_unmap(uintptr_t address, size_t size);
sim_status_t sim_set_access(uintptr_t address, size_t size, int device, bool allowed);

/* Streams and events. NULL and 1 are the legacy stream, and 2 is the per-thread one. */
enum { SIM_EVENT_TIMED = 1, SIM_EVENT_WAITABLE = 2 /* by a stream */ };

typedef struct {
    int device, priority;
    bool non_blocking;
    unsigned long long id;
} sim_stream_info_t;

sim_status_t sim_stream_create(void **stream, unsigned non_blocking, int priority);
sim_status_t sim_stream_destroy(void *stream_handle);
sim_status_t sim_stream_info(void *stream_handle, sim_stream_info_t *info);
/* For a call that cannot be captured: fails, and breaks the capture, if there is one. */
sim_status_t sim_stream_refuse_capture(void *stream_handle);
sim_status_t sim_stream_synchronize(void *stream_handle);
sim_status_t sim_stream_query(void *stream_handle);
sim_status_t sim_stream_wait(void *stream, void *event, unsigned flags);
sim_status_t sim_host_func(void *stream_handle, void (*fn)(void *), void *user);
/* Unlike a host function it is called after a fault too, and cannot be captured. */
sim_status_t sim_stream_callback(void *stream_handle, void (*fn)(void *, int, void *), void *user);

sim_status_t sim_event_create(void **event_handle, unsigned abilities);
sim_status_t sim_event_create_cuda(void **event, unsigned cuda_flags);
sim_status_t sim_event_destroy(void *event_handle);
sim_status_t sim_event_record(void *event, void *stream);
sim_status_t sim_event_synchronize(void *event_handle);
sim_status_t sim_event_query(void *event_handle);
sim_status_t sim_event_elapsed(float *ms, void *start, void *end);

/* Copies and fills. */
typedef enum { SIM_H2H, SIM_H2D, SIM_D2H, SIM_D2D, SIM_INFERRED, SIM_BAD_KIND } sim_kind_t;

typedef struct {
    uintptr_t dst, src;
    size_t dst_pitch, src_pitch, width, height;
    sim_space_t dst_space, src_space; /* filled by the core */
} sim_copy_t;

sim_copy_t sim_linear(const void *dst, const void *src, size_t size);
sim_status_t sim_copy(sim_copy_t copy, sim_kind_t kind);
sim_status_t sim_copy_async(sim_copy_t copy, sim_kind_t kind, void *stream_handle);
sim_status_t sim_copy_peer_async(sim_copy_t copy, int dst_device, int src_device, void *stream);
sim_status_t sim_fill(void *ptr, int value, size_t size);
sim_status_t sim_fill_async(void *ptr, int value, size_t size, void *stream_handle);

/* Kernels. */
typedef struct {
    unsigned cluster[3];
    bool cooperative;
    bool dependent; /* may start before the kernels that it follows have ended */
} sim_attributes_t;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void **params;      /* either one pointer for each parameter, */
    const void *packed; /* or all of them as a struct */
    size_t packed_size;
    sim_attributes_t attributes;
} sim_launch_t;

sim_status_t sim_module_load(void **module_handle, const void *image);
sim_status_t sim_module_unload(void *module_handle);
sim_status_t sim_module_function(void **function, void *module_handle, const char *name);
sim_status_t sim_module_global(void **ptr, size_t *size, void *module_handle, const char *name);
sim_status_t sim_function_param(void *function_handle, size_t index, size_t *offset, size_t *size);
sim_status_t sim_function_allow_shared(void *function_handle, int bytes);
/* `extra` is CUDA's list of markers and values, which ends with the marker `end`. */
sim_status_t sim_launch(void *function_handle, sim_launch_t launch, void **extra, uintptr_t end,
                        void *stream);

/* Capture and graphs; modes and states have CUDA's numbers. */
typedef enum {
    SIM_MARKER,
    SIM_COPY,
    SIM_FILL,
    SIM_KERNEL,
    SIM_HOST,
    SIM_FREE,
    SIM_CHILD,
    SIM_LOOP
} sim_work_kind_t;
typedef enum {
    SIM_UPDATED,
    SIM_UPDATE_REFUSED,
    SIM_TOPOLOGY_CHANGED,
    SIM_NODE_TYPE_CHANGED,
    SIM_PARAMETERS_CHANGED = 5,
} sim_update_t;

sim_status_t sim_capture_begin(void *stream_handle, int mode);
sim_status_t sim_capture_end(void *stream_handle, void **graph);
sim_status_t sim_capture_info(void *stream_handle, int *state, uint64_t *id, void **graph);
/* The nodes that the stream's next one will follow. */
sim_status_t sim_capture_frontier(void *stream_handle, void *const **nodes, size_t *count);
sim_status_t sim_exchange_capture_mode(int *mode);

sim_status_t sim_graph_destroy(void *graph);
sim_status_t sim_instantiate(void **exec_handle, void *graph);
sim_status_t sim_exec_update(void *exec_handle, void *graph, int *result); /* a sim_update_t */
sim_status_t sim_exec_upload(void *exec_handle, void *stream);
sim_status_t sim_exec_launch(void *exec_handle, void *stream);
sim_status_t sim_exec_destroy(void *exec_handle);

/* Nodes. A listing counts them if `nodes` is NULL, and otherwise gives at most `*count`. */
sim_status_t sim_graph_nodes(void *graph, void **nodes, size_t *count);
sim_status_t sim_graph_roots(void *graph, void **nodes, size_t *count);
sim_status_t sim_node_neighbours(const void *node, bool later, void **nodes, size_t *count);
bool sim_edge_is_early(const void *from, const void *to); /* `to` was a dependent launch */
sim_work_kind_t sim_node_kind(const void *node);
const sim_copy_t *sim_node_copy(const void *node); /* a fill has its value in `src` */
sim_status_t sim_node_kernel(void *node, void **function, sim_launch_t *launch);
sim_status_t sim_node_host(const void *node, void (**fn)(void *), void **user);

/* These change later launches of the executable. `node` is of the graph that it was made from. */
sim_status_t sim_exec_set_kernel(void *exec, void *node, void *function, sim_launch_t launch);
sim_status_t sim_exec_set_copy(void *exec, void *node, sim_copy_t copy);
sim_status_t sim_exec_set_fill(void *exec, void *node, void *ptr, int value, size_t size);
sim_status_t sim_exec_set_host(void *exec, void *node, void (*fn)(void *), void *user);

/* Graphs that are built by hand. `loop_body` is set to a place that holds the loop's own graph. */
typedef struct {
    void **node, *graph;
    void *const *after;
    size_t after_count;
} sim_place_t;

sim_status_t sim_graph_create(void **graph);
sim_status_t sim_condition_create(void **condition, void *graph);
sim_status_t sim_add_kernel(sim_place_t place, void *function, sim_launch_t launch);
sim_status_t sim_add_child(sim_place_t place, void *child);
sim_status_t sim_add_loop(sim_place_t place, void *condition, void ***loop_body);

sim_status_t sim_user_object_create(void **object_handle, void (*destroy)(void *), void *user,
                                    unsigned references);
sim_status_t sim_user_object_release(void *object_handle, unsigned count);
sim_status_t sim_graph_retain(void *graph, void *object_handle, unsigned count, bool move);

#endif
