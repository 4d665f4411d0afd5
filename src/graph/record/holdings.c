#include "graph/record/holdings.h"

#include "work/launch.h"

struct rt_text_block {
    rt_text_block *next;
    size_t used, size;
    _Alignas(16) char bytes[];
};

static void destroy(rt_object *object) {
    rt_holdings *holdings = (rt_holdings *)object;
    for (rt_cleanup *next = NULL; holdings->held; holdings->held = next) {
        next = holdings->held->next;
        rt_cleanup_after_fence(holdings->device, NULL, holdings->held);
    }
    for (rt_text_block *next = NULL; holdings->storage; holdings->storage = next) {
        next = holdings->storage->next;
        free(holdings->storage);
    }
    free(holdings->watches.items);
    free(holdings->watch_table);
    free(holdings);
}

rt_holdings *rt_holdings_create(rt_device *device) {
    rt_holdings *holdings = calloc(1, sizeof *holdings);
    if (holdings) {
        rt_object_init(&holdings->object, destroy);
        holdings->device = device;
    }
    return holdings;
}

static char *allocate(rt_holdings *holdings, size_t size) {
    size = rt_align_up(size, 16);
    rt_text_block *block = holdings->storage;
    if (!block || block->size - block->used < size) {
        size_t capacity = RT_MAX(size, block ? RT_MIN(2 * block->size, 1 << 20) : 1024);
        if (!(block = malloc(sizeof *block + capacity))) {
            return NULL;
        }
        *block = (rt_text_block){.next = holdings->storage, .size = capacity};
        holdings->storage = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

void *rt_holdings_store(rt_holdings *holdings, const void *bytes, size_t size) {
    char *copy = allocate(holdings, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

static size_t hash(const void *pointer) { return rt_hash((uintptr_t)pointer, 32); }

const char *rt_holdings_name(rt_holdings *holdings, const char *name) {
    const char **recent = &holdings->recent_names[hash(name) % RT_COUNT(holdings->recent_names)];
    if (!*recent || strncmp(*recent, name, RT_MAX_NAME_LENGTH) != 0) {
        size_t length = strnlen(name, RT_MAX_NAME_LENGTH);
        char *copy = allocate(holdings, length + 1);
        if (!copy) {
            return NULL;
        }
        memcpy(copy, name, length);
        copy[length] = '\0';
        *recent = copy;
    }
    return *recent;
}

static uint32_t *table_entry(const rt_holdings *holdings, const rt_allocation *allocation) {
    for (size_t probe = hash(allocation);; probe++) {
        uint32_t *entry = &holdings->watch_table[probe & (holdings->watch_table_size - 1)];
        if (!*entry || holdings->watches.items[*entry - 1].allocation == allocation) {
            return entry;
        }
    }
}

static bool grow_table(rt_holdings *holdings) {
    size_t size = RT_MAX(2 * holdings->watch_table_size, 32);
    uint32_t *table = calloc(size, sizeof *table);
    if (!table) {
        return false;
    }
    free(holdings->watch_table);
    holdings->watch_table = table;
    holdings->watch_table_size = size;
    for (uint32_t i = 0; i < holdings->watches.count; i++) {
        if (holdings->watches.items[i].allocation) {
            *table_entry(holdings, holdings->watches.items[i].allocation) = i + 1;
        }
    }
    return true;
}

infiniStatus_t rt_holdings_watch(rt_holdings *holdings, const rt_allocation_view *view,
                                 const char *user, uint32_t *watch) {
    if (!RT_RESERVE(holdings->watches, 1) ||
        (2 * holdings->watches.count >= holdings->watch_table_size && !grow_table(holdings))) {
        return rt_fail_no_memory();
    }
    uint32_t *entry = table_entry(holdings, view->allocation);
    if (!*entry || holdings->watches.items[*entry - 1].serial != view->serial) {
        RT_APPEND(holdings->watches) = (rt_watch){view->allocation, view->serial, user};
        *entry = (uint32_t)holdings->watches.count;
    }
    *watch = *entry - 1;
    return RT_OK;
}

const rt_watch *rt_holdings_first_stale(const rt_holdings *holdings) {
    for (size_t i = 0; i < holdings->watches.count; i++) {
        if (rt_watch_is_stale(&holdings->watches.items[i])) {
            return &holdings->watches.items[i];
        }
    }
    return NULL;
}

void rt_holdings_hold(rt_holdings *holdings, rt_cleanup *cleanup, rt_allocation *freed) {
    cleanup->next = holdings->held;
    holdings->held = cleanup;
    uint32_t entry = freed && holdings->watch_table ? *table_entry(holdings, freed) : 0;
    if (entry && !rt_watch_is_stale(&holdings->watches.items[entry - 1])) {
        holdings->watches.items[entry - 1].allocation = NULL;
    }
}
