/* One implementation of the plugin table for every vendor whose runtime has a current device per
 * thread. A plugin binds its library's functions to `api`, states its facts, and calls
 * adapter_start. Each device is self-tested at its first use. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include "calls.h"
#include "common/relaxed.h"
#include "common/vendors.h"

extern struct runtime_calls {
    RUNTIME_CALLS(SYMBOL_FIELD)
    SPECIAL_CALLS(SYMBOL_FIELD)
} api PLUGIN_LOCAL;

/* Room for what GetDeviceProperties and GraphExecUpdate write, in any vendor's layout. */
enum { MAX_PROPERTIES_BYTES = 16 << 10 };
typedef struct {
    void *details[4];
    int result;
} update_answer;

/* Ids for DeviceGetAttribute, each plus one, so that one left out is unknown. */
#define ATTRIBUTE(id) ((id) + 1)
typedef struct {
    int processors, warp_size, max_threads, max_shared_bytes, major, minor;
} attribute_ids;

extern struct runtime_facts {
    const char *vendor;     /* whose cards these must be */
    const char *plain_name; /* of a card, if the library gives none */

    int copy_kinds[4]; /* by infinirtMemcpyKind_t */
    /* Event flags: for each event, for one with timing, one without, and one that sleeps. */
    unsigned event_always, event_timed, event_untimed, event_blocking;
    /* What a query says of unfinished work; 0 if a self-test has to find out. */
    _Atomic int not_ready;
    attribute_ids attributes;

    /* As CUDA's legacy stream does. Otherwise the adapter supplies that order by waiting. */
    bool default_stream_is_ordered;
    bool set_device_is_lazy; /* SetDevice creates no context */
    /* An event completes without an error after a fault, which only its stream reports. */
    bool events_hide_faults;
    /* A graph takes a copy of pageable memory, or refuses it without saying why, but cannot run it.
     */
    bool graphs_need_pinned_memory;
    /* MemcpyAsync is known to copy between devices in a graph too. */
    bool captures_copies_between_devices;

    /* As in the plugin's table. */
    uint64_t rules;
    size_t block_padding, most_executables;

    /* `call` is a name in calls.h. INFINI_STATUS_INTERNAL_ERROR if the code is not known. */
    infiniStatus_t (*status_of)(const char *call, int code);
    const char *(*error_name)(int code), *(*error_text)(int code); /* each may be NULL */
    /* Optional. Adds to what the calls above say. It must not create a context. */
    void (*describe)(int index, infinirtDeviceProperties_t *properties);
} facts PLUGIN_LOCAL;

typedef struct {
    size_t offset; /* in `api` */
    const char *name;
    void (*through)(void); /* NULL if the export itself goes in `api` */
    void *native;          /* else the pointer that `through` calls */
} binding;

#define DIRECT(call, name)                                                                         \
    { offsetof(struct runtime_calls, call), name, NULL, NULL }
/* `function` has the call's type, and calls native.function. */
#define THROUGH(call, name, function)                                                              \
    {                                                                                              \
        offsetof(struct runtime_calls, call), name, (void (*)(void))(1 ? (function) : api.call),   \
            &native.function                                                                       \
    }

/* Forgets all bindings, before another library is tried. */
void adapter_unbind(void);

/* Binds each call that is still unbound to the export `prefix` + name, if there is one. */
void adapter_bind(void *handle, const char *prefix, const binding *bindings, size_t count);

/* Refuses the library if a required call is unbound. */
bool adapter_has_required(library *candidate);

/* For a call whose failure is no error: clears it from the vendor's last-error slot. */
bool succeeds(int code);

/* The value for an ATTRIBUTE(id), or 0 if the library does not give it. */
int adapter_attribute(int index, int id_plus_one);

/* The table for what has been bound. */
infinirtPlugin_t *adapter_start(void);

#endif
