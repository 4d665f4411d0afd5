/* The table that tests steer the simulator with. */
#include "state.h"

#define LOCKED(statement)                                                                          \
    pthread_mutex_lock(&sim.lock);                                                                 \
    statement;                                                                                     \
    pthread_mutex_unlock(&sim.lock)

static sim_site_t *next_site(const sim_site_t *site) {
    return site->next == site ? NULL : site->next;
}

static void lift_everything(void) {
    for (sim_site_t *site = sim.sites; site; site = next_site(site)) {
        site->calls = 0;
    }
    for (int device = 0; device < SIM_DEVICE_COUNT; device++) {
        sim.devices[device].doomed = false;
        sim.devices[device].fault = SIM_OK;
    }
    memset(&sim.failure, 0, sizeof sim.failure);
    sim.hook.fn = NULL;
    sim.device_waits = 0;
    sim.memory_cap = (size_t)16 << 30;
    sim.graph_cap = SIZE_MAX;
    sim.held = sim.refuse_updates = false;
    sim.quirks = 0;
}

static unsigned quirk_named(const char *name, size_t length) {
#define MATCH(quirk, bit)                                                                          \
    if (length == strlen(#quirk) && !strncasecmp(name, #quirk, length)) {                          \
        return SIM_QUIRK_##quirk;                                                                  \
    }
    SIM_QUIRKS(MATCH)
    fprintf(stderr, "INFINIRT_SIM_QUIRKS: there is no quirk \"%.*s\"\n", (int)length, name);
    abort();
}

__attribute__((constructor)) static void read_environment(void) {
    lift_everything();
    const char *seed = getenv("INFINIRT_SIM_SEED");
    sim.random = seed ? strtoull(seed, NULL, 0) : 0;
    for (const char *name = getenv("INFINIRT_SIM_QUIRKS"); name && *name;) {
        size_t length = strcspn(name, ", ");
        sim.quirks |= length ? quirk_named(name, length) : 0;
        name += length ? length : 1;
    }
}

static uint64_t calls(const char *name) {
    uint64_t count = 0;
    pthread_mutex_lock(&sim.lock);
    for (const sim_site_t *site = sim.sites; site; site = next_site(site)) {
        count += !name || site_matches(site, name) ? site->calls : 0;
    }
    pthread_mutex_unlock(&sim.lock);
    return count;
}

static void fail_call(const char *name, uint64_t nth, sim_status_t status) {
    pthread_mutex_lock(&sim.lock);
    snprintf(sim.failure.name, sizeof sim.failure.name, "%s", name ? name : "");
    sim.failure.countdown = nth;
    sim.failure.status = status;
    sim.failure.hit = NULL;
    pthread_mutex_unlock(&sim.lock);
}

static void before_call(const char *name, void (*fn)(void *), void *user) {
    pthread_mutex_lock(&sim.lock);
    snprintf(sim.hook.name, sizeof sim.hook.name, "%s", name);
    sim.hook.fn = fn;
    sim.hook.user = user;
    pthread_mutex_unlock(&sim.lock);
}

static void seed(uint64_t value) { LOCKED(sim.random = value); }
static void reset(void) { LOCKED(lift_everything()); }
static void inject_fault(int device) { LOCKED(sim.devices[device].doomed = true); }
static void cap_memory(size_t bytes) { LOCKED(sim.memory_cap = bytes); }
static void cap_graphs(size_t count) { LOCKED(sim.graph_cap = count); }
static void refuse_updates(bool refuse) { LOCKED(sim.refuse_updates = refuse); }
static void set_quirks(unsigned quirks) { sim.quirks = quirks; }
static void hold(bool held) { LOCKED(sim.held = held); }
static void drain(void) { LOCKED(schedule_drain()); }

static const char *failed_call(void) {
    LOCKED(const char *name = sim.failure.hit);
    return name;
}

static size_t pending(void) {
    LOCKED(size_t count = sim.pending);
    return count;
}

static uint64_t device_waits(void) {
    LOCKED(uint64_t count = sim.device_waits);
    return count;
}

static sim_live_t live(void) {
    LOCKED(sim_live_t counts = sim.live);
    return counts;
}

static bool has_context(int device) {
    LOCKED(bool active = sim_context_active(device));
    return active;
}

static sim_shape_t last_graph(void) {
    LOCKED(sim_shape_t shape = sim.last_graph);
    return shape;
}

static const sim_control_t control = {
    .seed = seed,
    .reset = reset,
    .calls = calls,
    .fail_call = fail_call,
    .failed_call = failed_call,
    .inject_fault = inject_fault,
    .cap_memory = cap_memory,
    .cap_graphs = cap_graphs,
    .refuse_updates = refuse_updates,
    .set_quirks = set_quirks,
    .hold = hold,
    .pending = pending,
    .drain = drain,
    .live = live,
    .has_context = has_context,
    .last_graph = last_graph,
    .before_call = before_call,
    .device_waits = device_waits,
};

SIM_EXPORT const sim_control_t *infinirtSimControl(void) { return &control; }
