/* What every call checks, and the devices and their contexts. */
#include "state.h"

state_t sim = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool initialized, forked;
static _Thread_local int current = NO_DEVICE;
static _Thread_local bool in_partition;
static _Thread_local sim_status_t late_failure;

/* A child must not inherit the lock from a thread that it does not have. */
static void before_fork(void) { pthread_mutex_lock(&sim.lock); }
static void in_parent(void) { pthread_mutex_unlock(&sim.lock); }
static void in_child(void) {
    forked = initialized;
    pthread_mutex_unlock(&sim.lock);
}

__attribute__((constructor)) static void set_up(void) {
    pthread_atfork(before_fork, in_parent, in_child);
    for (int device = 0; device < SIM_DEVICE_COUNT; device++) {
        sim.devices[device].legacy = (stream_t){.info.device = device, .legacy = true};
        sim.devices[device].partition_default.info =
            (sim_stream_info_t){device, .non_blocking = true};
    }
}

bool site_matches(const sim_site_t *site, const char *name) {
    size_t length = strlen(name);
    if (strncmp(site->name, name, length) != 0) {
        return false;
    }
    const char *rest = site->name + length;
    return !*rest || (strlen(rest) == 3 && rest[0] == '_' && (rest[1] == 'v' || rest[1] == 'V'));
}

static sim_status_t injected_failure(const sim_site_t *site) {
    if (!sim.failure.countdown) {
        return SIM_OK;
    }
    bool counts =
        *sim.failure.name ? site_matches(site, sim.failure.name) : !(site->rules & SIM_RELIABLE);
    if (!counts || --sim.failure.countdown) {
        return SIM_OK;
    }
    sim.failure.hit = site->name;
    return sim.failure.status;
}

static sim_status_t check_context(void) {
    if (sim_traits.implicit_context) {
        SIM_TRY(sim_set_device(sim_current()));
    }
    if (current == NO_DEVICE) {
        return SIM_INVALID_CONTEXT;
    }
    return sim_context_active(current) ? sim.devices[current].fault : SIM_CONTEXT_IS_DESTROYED;
}

static void run_hook(const sim_site_t *site) {
    void (*fn)(void *) = sim.hook.fn;
    if (fn && site_matches(site, sim.hook.name)) {
        void *user = sim.hook.user;
        sim.hook.fn = NULL;
        pthread_mutex_unlock(&sim.lock);
        fn(user);
        pthread_mutex_lock(&sim.lock);
    }
}

sim_status_t sim_enter(sim_site_t *site) {
    pthread_mutex_lock(&sim.lock);
    run_hook(site);
    if (!site->next) { /* the list is closed by a site that is its own successor */
        site->next = sim.sites ? sim.sites : site;
        sim.sites = site;
    }
    site->calls++;
    if (forked) {
        return SIM_NOT_INITIALIZED;
    }
    if (!initialized && !(site->rules & SIM_ANY_TIME)) {
        SIM_TRY(sim_traits.needs_init ? SIM_NOT_INITIALIZED : sim_init());
    }
    late_failure = injected_failure(site);
    if (late_failure && !(site->rules & SIM_RELEASES)) {
        return late_failure;
    }
    if (site->rules & SIM_CONTEXT) {
        SIM_TRY(check_context());
    }
    return site->rules & SIM_UNSAFE ? capture_check_unsafe() : SIM_OK;
}

sim_status_t sim_leave(sim_status_t status) {
    if (!forked && !on_callback_thread()) {
        schedule_relieve();
    }
    pthread_mutex_unlock(&sim.lock);
    status = late_failure ? late_failure : status;
    late_failure = SIM_OK;
    return status;
}

bool sim_call_is_failing(void) { return late_failure != SIM_OK; }

const char *sim_status_name(sim_status_t status) {
#define NAME(name, value)                                                                          \
    case SIM_##name:                                                                               \
        return #name;
    switch (status) { SIM_STATUSES(NAME) }
    return NULL;
}

bool sim_quirk(unsigned quirk) { return sim.quirks & quirk; }

sim_status_t sim_init(void) {
    if (sim_quirk(SIM_QUIRK_NO_DEVICES)) {
        return SIM_NO_DEVICE;
    }
    initialized = true;
    return SIM_OK;
}

sim_status_t sim_device_count(int *count) { return SIM_PUT(count, SIM_DEVICE_COUNT); }

sim_status_t sim_check_device(int device) {
    return device >= 0 && device < SIM_DEVICE_COUNT ? SIM_OK : SIM_INVALID_DEVICE;
}

sim_status_t sim_device_name(char *name, int size, const char *vendor, int device) {
    SIM_TRY(sim_check_device(device));
    if (!name || size <= 0) {
        return SIM_INVALID_VALUE;
    }
    const char *chosen = getenv("INFINIRT_SIM_NAME");
    snprintf(name, (size_t)size, "Simulated %s", chosen ? chosen : vendor);
    return SIM_OK;
}

sim_status_t sim_context_retain(int device) {
    SIM_TRY(sim_check_device(device));
    sim.devices[device].retained++;
    return SIM_OK;
}

sim_status_t sim_context_release(int device) {
    SIM_TRY(sim_check_device(device));
    if (!sim_context_active(device)) {
        return SIM_INVALID_CONTEXT;
    }
    sim.devices[device].retained--;
    return SIM_OK;
}

bool sim_context_active(int device) { return sim.devices[device].retained > 0; }

int sim_current(void) { return current == NO_DEVICE && sim_traits.implicit_context ? 0 : current; }

void sim_set_current(int device) { current = device; }

bool sim_in_partition(void) { return in_partition; }

void sim_set_partition(bool inside) { in_partition = inside; }

sim_status_t sim_priority_range(int *least, int *greatest) {
    (void)SIM_PUT(least, 0);
    (void)SIM_PUT(greatest, SIM_GREATEST_PRIORITY);
    return SIM_OK;
}

sim_status_t sim_context_state(int device, unsigned *flags, int *active) {
    SIM_TRY(sim_check_device(device));
    SIM_TRY(SIM_PUT(flags, 0));
    return SIM_PUT(active, sim_context_active(device));
}

sim_status_t sim_select_device(int device) {
    SIM_TRY(sim_check_device(device));
    current = device;
    return SIM_OK;
}

sim_status_t sim_set_device(int device) {
    SIM_TRY(sim_select_device(device));
    return sim_context_active(device) ? SIM_OK : sim_context_retain(device);
}

sim_status_t sim_can_access_peer(int *can, int device, int peer) {
    SIM_TRY(sim_check_device(device));
    SIM_TRY(sim_check_device(peer));
    return SIM_PUT(can, device != peer && !sim_quirk(SIM_QUIRK_NO_PEER_ACCESS));
}

sim_status_t sim_enable_peer(int peer) {
    int can = 0;
    SIM_TRY(sim_can_access_peer(&can, current, peer));
    if (!can) {
        return SIM_INVALID_DEVICE;
    }
    if (sim.devices[current].reaches_peer) {
        return SIM_PEER_ACCESS_ALREADY_ENABLED;
    }
    sim.devices[current].reaches_peer = true;
    return SIM_OK;
}

sim_status_t sim_synchronize(void) {
    SIM_TRY(capture_break_for_wait(current));
    return device_wait(current);
}
