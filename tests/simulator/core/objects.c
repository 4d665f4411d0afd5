/* Allocation, lists and handles. */
#include "state.h"

static void *checked(void *memory) {
    if (!memory) {
        abort();
    }
    return memory;
}

void *sim_new(size_t size) { return checked(calloc(1, size ? size : 1)); }

void list_insert(list_t *list, size_t index, void *item) {
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 4;
        list->items = checked(realloc(list->items, list->capacity * sizeof(void *)));
    }
    memmove(list->items + index + 1, list->items + index, (list->count++ - index) * sizeof(void *));
    list->items[index] = item;
}

void list_push(list_t *list, void *item) { list_insert(list, list->count, item); }

void list_erase(list_t *list, size_t index) {
    memmove(list->items + index, list->items + index + 1, (--list->count - index) * sizeof(void *));
}

static size_t list_find(const list_t *list, const void *item) {
    size_t index = 0;
    while (index < list->count && list->items[index] != item) {
        index++;
    }
    return index;
}

void list_remove(list_t *list, const void *item) {
    size_t index = list_find(list, item);
    if (index < list->count) {
        list_erase(list, index);
    }
}

void list_merge(list_t *list, const list_t *from) {
    for (size_t i = 0; i < from->count; i++) {
        if (list_find(list, from->items[i]) == list->count) {
            list_push(list, from->items[i]);
        }
    }
}

void list_free(list_t *list) {
    free(list->items);
    *list = (list_t){0};
}

/* A handle is the address of a slot, so that any number can be checked without following it. */
typedef struct {
    void *object;
    handle_kind_t kind;
} slot_t;

enum { SLOT_COUNT = 1 << 18 };
static slot_t slots[SLOT_COUNT];
static size_t slots_used;
static list_t closed[HANDLE_KINDS];

void *handle_open(handle_kind_t kind, void *object) {
    list_t *spare = &closed[kind];
    if (!spare->count && slots_used == SLOT_COUNT) {
        fprintf(stderr, "simulator: %d handles are open, which must be a leak\n", SLOT_COUNT);
        abort();
    }
    slot_t *slot = spare->count ? spare->items[--spare->count] : &slots[slots_used++];
    *slot = (slot_t){object, kind};
    return slot;
}

void *handle_object(handle_kind_t kind, const void *handle) {
    uintptr_t offset = (uintptr_t)handle - (uintptr_t)slots;
    if (offset >= sizeof slots || offset % sizeof(slot_t)) {
        return NULL;
    }
    const slot_t *slot = &slots[offset / sizeof(slot_t)];
    return slot->kind == kind ? slot->object : NULL;
}

void handle_close(void *handle) {
    slot_t *slot = handle;
    slot->object = NULL;
    list_push(&closed[slot->kind], slot);
}
