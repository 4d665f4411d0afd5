/* What a front remembers about the handles of the simulated device, under the device's lock. */
#ifndef TESTS_SIMULATOR_NOTES_H
#define TESTS_SIMULATOR_NOTES_H

#include "core/state.h"

/* Each item of such a list is a struct that starts with its key. */
static inline void *note_find(const list_t *notes, uintptr_t key) {
    for (size_t i = 0; i < notes->count; i++) {
        if (*(const uintptr_t *)notes->items[i] == key) {
            return notes->items[i];
        }
    }
    return NULL;
}

/* Finds the note, or adds a zeroed one. */
static inline void *note_take(list_t *notes, uintptr_t key, size_t size) {
    uintptr_t *note = note_find(notes, key);
    if (!note) {
        note = sim_new(size);
        *note = key;
        list_push(notes, note);
    }
    return note;
}

static inline void note_drop(list_t *notes, uintptr_t key) {
    void *note = note_find(notes, key);
    if (note) {
        list_remove(notes, note);
        free(note);
    }
}

#endif
