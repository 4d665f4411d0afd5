#include "graph/plan/resources.h"

#include "work/operation.h"

struct rt_storage_block {
    rt_storage_block *next;
    size_t size;
    _Alignas(16) char bytes[];
};

void rt_resources_let_go(rt_resources *resources) {
    for (rt_deferred *next = NULL; resources->held; resources->held = next) {
        next = resources->held->next;
        rt_defer_due(resources->device, resources->held);
    }
    while (resources->kept.count) {
        rt_release(resources->kept.items[--resources->kept.count]);
    }
}

static void destroy(rt_object *object) {
    rt_resources *resources = (rt_resources *)object;
    rt_resources_let_go(resources);
    for (rt_storage_block *next = NULL; resources->storage; resources->storage = next) {
        next = resources->storage->next;
        free(resources->storage);
    }
    free((void *)resources->kept.items);
    free(resources->watches.items);
    free(resources->watch_table);
    free(resources->reserved_uses.items);
    free(resources);
}

rt_resources *rt_resources_create(rt_device *device) {
    rt_resources *resources = calloc(1, sizeof *resources);
    if (resources) {
        rt_object_init(&resources->object, destroy);
        resources->device = device;
    }
    return resources;
}

static void release_due(rt_deferred *deferred) {
    rt_release(RT_CONTAINER(deferred, rt_resources, deferred));
}

void rt_resources_release_after(rt_resources *resources, rt_stream *stream) {
    resources->deferred = (rt_deferred){.run = release_due, .kind = RT_BOOKKEEPING};
    rt_defer_after_stream(stream, &resources->deferred);
}

char *rt_resources_add_block(rt_resources *resources, size_t size) {
    rt_storage_block *block = resources->storage;
    size_t capacity = RT_MAX(size, block ? RT_MIN(4 * block->size, 1 << 20) : 960);
    if (!(block = malloc(sizeof *block + capacity))) {
        return NULL;
    }
    *block = (rt_storage_block){.next = resources->storage, .size = capacity};
    resources->storage = block;
    resources->unused = block->bytes + size;
    resources->room = capacity - size;
    return block->bytes;
}

static size_t hash(const void *pointer) { return rt_hash((uintptr_t)pointer, 32); }

const char *rt_resources_add_name(rt_resources *resources, const char *name, const char **recent) {
    if (!*recent || strncmp(*recent, name, RT_MAX_NAME_LENGTH) != 0) {
        size_t length = strnlen(name, RT_MAX_NAME_LENGTH);
        char *copy = rt_resources_allocate(resources, length + 1);
        if (!copy) {
            return NULL;
        }
        memcpy(copy, name, length);
        copy[length] = '\0';
        *recent = copy;
    }
    return *recent;
}

static uint32_t *table_entry(const rt_resources *resources, const rt_allocation *allocation) {
    for (size_t probe = hash(allocation);; probe++) {
        uint32_t *entry = &resources->watch_table[probe & (resources->watch_table_size - 1)];
        if (!*entry || resources->watches.items[*entry - 1].allocation == allocation) {
            return entry;
        }
    }
}

static bool grow_table(rt_resources *resources) {
    size_t size = RT_MAX(2 * resources->watch_table_size, 32);
    uint32_t *table = calloc(size, sizeof *table);
    if (!table) {
        return false;
    }
    free(resources->watch_table);
    resources->watch_table = table;
    resources->watch_table_size = size;
    for (uint32_t i = 0; i < resources->watches.count; i++) {
        if (resources->watches.items[i].allocation) {
            *table_entry(resources, resources->watches.items[i].allocation) = i + 1;
        }
    }
    return true;
}

infiniStatus_t rt_resources_watch(rt_resources *resources, const rt_allocation_view *view,
                                  const char *user, uint32_t *watch) {
    if (!RT_RESERVE(resources->watches, 1) ||
        (2 * resources->watches.count >= resources->watch_table_size && !grow_table(resources))) {
        return rt_fail_no_memory();
    }
    uint32_t *entry = table_entry(resources, view->allocation);
    if (!*entry || resources->watches.items[*entry - 1].serial != view->serial) {
        RT_APPEND(resources->watches) = (rt_watch){view->allocation, view->serial, user};
        *entry = (uint32_t)resources->watches.count;
    }
    *watch = *entry;
    return RT_OK;
}

bool rt_resources_copy_watches(rt_resources *resources, const rt_resources *from) {
    const size_t count = from->watches.count;
    if (!count) {
        return true;
    }
    uint32_t *table = malloc(from->watch_table_size * sizeof *table);
    if (!table || !RT_RESERVE(resources->watches, count - resources->watches.count)) {
        free(table);
        return false;
    }
    free(resources->watch_table);
    resources->watch_table =
        memcpy(table, from->watch_table, from->watch_table_size * sizeof *table);
    resources->watch_table_size = from->watch_table_size;
    resources->watches.count = count;
    for (size_t i = 0; i < count; i++) {
        resources->watches.items[i] =
            (rt_watch){from->watches.items[i].allocation, from->watches.items[i].serial, NULL};
    }
    return true;
}

const rt_watch *rt_resources_first_stale(const rt_resources *resources) {
    for (size_t i = 0; i < resources->watches.count; i++) {
        if (rt_watch_is_stale(&resources->watches.items[i])) {
            return &resources->watches.items[i];
        }
    }
    return NULL;
}

void rt_resources_hold(rt_resources *resources, rt_deferred *deferred, rt_allocation *freed) {
    if (deferred) {
        deferred->next = resources->held;
        resources->held = deferred;
        resources->held_bytes += freed ? rt_allocation_extent(freed) : 0;
    }
    uint32_t entry = freed && resources->watch_table ? *table_entry(resources, freed) : 0;
    if (entry && !rt_watch_is_stale(&resources->watches.items[entry - 1])) {
        resources->watches.items[entry - 1].allocation = NULL;
    }
}
