/* Device addresses are inaccessible host addresses, so touching one from the host crashes. Their
 * contents live apart, in pages that are made, full of poison, when they are first written. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

enum { PAGE = 64 << 10, MAX_POISONED_HOST_BYTES = 1 << 20 };
static const size_t heap_bytes = (size_t)48 << 30;

typedef struct {
    int device;
    unsigned references;
    size_t size;
    unsigned char **pages;
    bool uncounted;
    unsigned sharing;
    /* Once it is exported or imported, the pages lie in this mapping of a file. */
    unsigned char *shared;
    int file;
} physical_t;

typedef enum {
    ALLOCATED,
    MAPPED,
    HOST_ALLOCATED,
    REGISTERED,
    RESERVED,
    VARIABLE,
    IMPORTED
} origin_t;

typedef struct {
    uintptr_t base;
    size_t size;
    origin_t origin;
    int device;
    unsigned access;      /* of a mapping: a bit for each device */
    physical_t *physical; /* NULL on the host */
    void *host;           /* keeps a pinned block visible to LeakSanitizer */
} region_t;

static list_t regions, reservations; /* each sorted by address */
static uintptr_t heap, heap_cursor;

/* The index of the first region that ends after `address`. */
static size_t search(const list_t *list, uintptr_t address) {
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const region_t *region = list->items[middle];
        if (region->base + region->size > address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static region_t *overlapping(const list_t *list, uintptr_t address, size_t size) {
    size_t index = search(list, address);
    region_t *region = index < list->count ? list->items[index] : NULL;
    return region && (region->base <= address || region->base - address < size) ? region : NULL;
}

static region_t *region_at(uintptr_t address) { return overlapping(&regions, address, 1); }

static region_t *region_from(uintptr_t address, origin_t origin) {
    region_t *region = overlapping(origin == RESERVED ? &reservations : &regions, address, 1);
    return region && region->base == address && region->origin == origin ? region : NULL;
}

static void region_add(list_t *list, region_t contents) {
    region_t *region = sim_new(sizeof *region);
    *region = contents;
    list_insert(list, search(list, region->base), region);
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static size_t free_bytes_of(int device) {
    size_t used = sim.devices[device].used_bytes;
    return used < sim.memory_cap ? sim.memory_cap - used : 0;
}

static physical_t *physical_new(size_t size, int device) {
    physical_t *physical = sim_new(sizeof *physical);
    *physical = (physical_t){device, 1, .size = size};
    sim.devices[device].used_bytes += size;
    sim.live.device_bytes += size;
    sim.live.allocations++;
    return physical;
}

static size_t page_count(const physical_t *physical) { return (physical->size + PAGE - 1) / PAGE; }

static void physical_release(physical_t *physical) {
    if (--physical->references) {
        return;
    }
    if (physical->shared) {
        munmap(physical->shared, physical->size);
        close(physical->file);
    }
    for (size_t i = 0; !physical->shared && physical->pages && i < page_count(physical); i++) {
        free(physical->pages[i]);
    }
    if (!physical->uncounted) {
        sim.devices[physical->device].used_bytes -= physical->size;
        sim.live.device_bytes -= physical->size;
        sim.live.allocations--;
    }
    free(physical->pages);
    free(physical);
}

static void region_remove(list_t *list, region_t *region) {
    list_erase(list, search(list, region->base));
    if (region->physical) {
        physical_release(region->physical);
    }
    free(region);
}

static void *reserve_addresses(size_t size) {
    void *base = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return base == MAP_FAILED ? NULL : base;
}

size_t sim_total_bytes(void) { return sim.memory_cap; }

sim_status_t sim_memory_info(size_t *free_bytes, size_t *total_bytes) {
    size_t excess = sim_quirk(SIM_QUIRK_FREE_ABOVE_TOTAL) ? sim.memory_cap : 0;
    SIM_TRY(SIM_PUT(free_bytes, free_bytes_of(sim_current()) + excess));
    return SIM_PUT(total_bytes, sim.memory_cap);
}

/* The first gap at or after `from`, or 0. Blocks get no more alignment than is promised. */
static uintptr_t find_gap(uintptr_t from, size_t size) {
    for (size_t i = search(&regions, from); i < regions.count; i++) {
        const region_t *next = regions.items[i];
        if (next->base >= from + size) {
            break;
        }
        from = round_up(next->base + next->size, sim_traits.alignment);
    }
    return from + size <= heap + heap_bytes ? from : 0;
}

sim_status_t sim_allocate(void **ptr, size_t size) {
    int device = sim_current();
    if (!ptr || !size) {
        return SIM_INVALID_VALUE;
    }
    if (!heap) {
        heap = (uintptr_t)reserve_addresses(heap_bytes);
        heap_cursor = heap + sim_traits.alignment;
    }
    if (!heap || size > free_bytes_of(device)) {
        return SIM_OUT_OF_MEMORY;
    }
    uintptr_t base = find_gap(heap_cursor, size);
    base = base ? base : find_gap(heap + sim_traits.alignment, size);
    if (!base) {
        return SIM_OUT_OF_MEMORY;
    }
    heap_cursor = round_up(base + size, sim_traits.alignment);
    region_add(&regions,
               (region_t){base, size, ALLOCATED, device, .physical = physical_new(size, device)});
    *ptr = (void *)base;
    return SIM_OK;
}

void memory_release(uintptr_t address) {
    region_t *region = region_from(address, ALLOCATED);
    if (region) {
        heap_cursor = address < heap_cursor ? address : heap_cursor;
        region_remove(&regions, region);
    }
}

void *memory_add_global(size_t size) {
    void *ptr = reserve_addresses(size);
    if (!ptr) {
        abort();
    }
    physical_t *physical = sim_new(sizeof *physical);
    *physical = (physical_t){sim_current(), .size = size, .references = 1, .uncounted = true};
    region_add(&regions,
               (region_t){(uintptr_t)ptr, size, VARIABLE, physical->device, .physical = physical});
    return ptr;
}

/* One word, which is all that Cambricon's key has. */
typedef struct {
    pid_t owner;
    int16_t file, card;
} shared_key_t;

int sim_card_of(int device) {
    return sim_quirk(SIM_QUIRK_REVERSED_DEVICES) ? SIM_DEVICE_COUNT - 1 - device : device;
}

sim_status_t sim_pci_address(char *text, int size, int device) {
    SIM_TRY(sim_check_device(device));
    return text && snprintf(text, (size_t)size, "0000:%02X:00.0", sim_card_of(device) + 1) < size
               ? SIM_OK
               : SIM_INVALID_VALUE;
}

/* Consumes the descriptor. */
static sim_status_t move_to_file(physical_t *physical, int file) {
    unsigned char *shared = mmap(NULL, physical->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED || ftruncate(file, (off_t)physical->size) != 0) {
        abort();
    }
    if (!physical->pages) {
        physical->pages = sim_new(page_count(physical) * sizeof *physical->pages);
    }
    for (size_t i = 0; i < page_count(physical); i++) {
        size_t left = physical->size - i * PAGE;
        if (physical->pages[i]) {
            memcpy(shared + i * PAGE, physical->pages[i], left < PAGE ? left : PAGE);
        }
        free(physical->pages[i]);
        physical->pages[i] = shared + i * PAGE;
    }
    physical->shared = shared;
    physical->file = file;
    return SIM_OK;
}

sim_status_t sim_share_export(void *key, void *ptr) {
    region_t *region = region_from((uintptr_t)ptr, ALLOCATED);
    if (!key || !region) {
        return SIM_INVALID_VALUE;
    }
    physical_t *physical = region->physical;
    SIM_TRY(physical->shared ? SIM_OK : move_to_file(physical, memfd_create("sim", MFD_CLOEXEC)));
    const shared_key_t made = {getpid(), (int16_t)physical->file,
                               (int16_t)sim_card_of(region->device)};
    memcpy(key, &made, sizeof made);
    return SIM_OK;
}

/* As on a real driver, a process cannot open its own. Nor may another card, so that tests see it.
 */
sim_status_t sim_share_open(void **ptr, const void *key) {
    shared_key_t given;
    char path[64];
    memcpy(&given, key, sizeof given);
    if (given.owner == getpid() || given.card != sim_card_of(sim_current())) {
        return SIM_INVALID_CONTEXT;
    }
    snprintf(path, sizeof path, "/proc/%d/fd/%d", given.owner, given.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) {
        return SIM_INVALID_HANDLE;
    }
    *ptr = memory_add_global((size_t)lseek(file, 0, SEEK_END));
    region_t *region = region_at((uintptr_t)*ptr);
    region->origin = IMPORTED;
    sim.live.mappings++;
    return move_to_file(region->physical, file);
}

sim_status_t sim_share_close(void *ptr) {
    region_t *region = region_from((uintptr_t)ptr, IMPORTED);
    if (!region) {
        return SIM_INVALID_VALUE;
    }
    region->origin = VARIABLE;
    memory_remove_global(ptr);
    sim.live.mappings--;
    return SIM_OK;
}

void memory_remove_global(void *ptr) {
    region_t *region = region_from((uintptr_t)ptr, VARIABLE);
    munmap(ptr, region->size);
    region_remove(&regions, region);
}

/* Finds a block that is about to be freed, once its device is idle. The block goes even if the wait
 * finds a fault. */
static sim_status_t settle(void *ptr, origin_t origin, region_t **region) {
    *region = region_from((uintptr_t)ptr, origin);
    bool waits = *region && (origin != REGISTERED || sim_traits.unpinning_waits);
    sim_status_t fault = waits ? device_wait_implicitly((*region)->device) : SIM_OK;
    *region = region_from((uintptr_t)ptr, origin); /* the wait released the lock */
    return *region ? fault : SIM_INVALID_VALUE;
}

sim_status_t sim_free(void *ptr) {
    region_t *region = NULL;
    sim_status_t status = ptr ? settle(ptr, ALLOCATED, &region) : SIM_OK;
    memory_release((uintptr_t)ptr);
    return status;
}

static void poison_host(void *ptr, size_t size) {
    memset(ptr, SIM_POISON, size < MAX_POISONED_HOST_BYTES ? size : MAX_POISONED_HOST_BYTES);
}

sim_status_t sim_host_allocate(void **ptr, size_t size) {
    if (!ptr || !size) {
        return SIM_INVALID_VALUE;
    }
    if (size > heap_bytes || posix_memalign(ptr, sim_traits.alignment, size)) {
        return SIM_OUT_OF_MEMORY;
    }
    poison_host(*ptr, size);
    region_add(&regions,
               (region_t){(uintptr_t)*ptr, size, HOST_ALLOCATED, sim_current(), .host = *ptr});
    sim.live.host_allocations++;
    sim.live.host_bytes += size;
    return SIM_OK;
}

sim_status_t sim_host_free(void *ptr) {
    region_t *region = NULL;
    sim_status_t status = settle(ptr, HOST_ALLOCATED, &region);
    if (!region) {
        return status;
    }
    sim.live.host_allocations--;
    sim.live.host_bytes -= region->size;
    poison_host(ptr, region->size);
    region_remove(&regions, region);
    free(ptr);
    return status;
}

sim_status_t sim_host_register(void *ptr, size_t size) {
    if (!ptr || !size) {
        return SIM_INVALID_VALUE;
    }
    const region_t *other = overlapping(&regions, (uintptr_t)ptr, size);
    if (other) {
        return other->origin == REGISTERED ? SIM_HOST_MEMORY_ALREADY_REGISTERED : SIM_INVALID_VALUE;
    }
    region_add(&regions, (region_t){(uintptr_t)ptr, size, REGISTERED, .device = sim_current()});
    sim.live.registrations++;
    return SIM_OK;
}

sim_status_t sim_host_unregister(void *ptr) {
    region_t *region = NULL;
    sim_status_t status = settle(ptr, REGISTERED, &region);
    if (!region) {
        return SIM_HOST_MEMORY_NOT_REGISTERED;
    }
    region_remove(&regions, region);
    sim.live.registrations--;
    return status;
}

sim_pointer_t sim_pointer(uintptr_t address) {
    const region_t *region = region_at(address);
    if (!region) {
        return (sim_pointer_t){.space = SIM_PAGEABLE, .device = NO_DEVICE, .access = ~0U};
    }
    const region_t *range =
        region->origin == MAPPED ? overlapping(&reservations, address, 1) : region;
    return (sim_pointer_t){region->physical ? SIM_DEVICE : SIM_PINNED,
                           region->device,
                           region->base,
                           range->base,
                           region->size,
                           range->size,
                           region->origin == MAPPED ? region->access : ~0U};
}

static bool whole_granules(uintptr_t address, size_t size) {
    return size && (address | size) % SIM_GRANULARITY == 0;
}

sim_status_t sim_address_reserve(void **ptr, size_t size, size_t alignment) {
    if (sim_quirk(SIM_QUIRK_NO_VIRTUAL_MEMORY)) {
        return SIM_NOT_SUPPORTED;
    }
    if (!ptr || !whole_granules(0, size) || (alignment & (alignment - 1))) {
        return SIM_INVALID_VALUE;
    }
    alignment = alignment > SIM_GRANULARITY ? alignment : SIM_GRANULARITY;
    char *raw = size + alignment > size ? reserve_addresses(size + alignment) : NULL;
    if (!raw) {
        return SIM_OUT_OF_MEMORY;
    }
    size_t lead = round_up((uintptr_t)raw, alignment) - (uintptr_t)raw;
    if (lead) {
        munmap(raw, lead);
    }
    munmap(raw + lead + size, alignment - lead);
    *ptr = raw + lead;
    region_add(&reservations, (region_t){(uintptr_t)*ptr, size, .origin = RESERVED});
    sim.live.reservations++;
    return SIM_OK;
}

sim_status_t sim_address_free(uintptr_t address, size_t size) {
    region_t *range = region_from(address, RESERVED);
    if (!range || range->size != size || overlapping(&regions, address, size)) {
        return SIM_INVALID_VALUE;
    }
    munmap((void *)address, size);
    region_remove(&reservations, range);
    sim.live.reservations--;
    return SIM_OK;
}

sim_status_t sim_physical_create(void **handle, size_t size, int device) {
    SIM_TRY(sim_check_device(device));
    if (!handle || !whole_granules(0, size)) {
        return SIM_INVALID_VALUE;
    }
    if (size > free_bytes_of(device)) {
        return SIM_OUT_OF_MEMORY;
    }
    *handle = handle_open(PHYSICAL, physical_new(size, device));
    return SIM_OK;
}

sim_status_t sim_physical_retain(void **handle, uintptr_t address) {
    const region_t *region = region_at(address);
    if (!handle || !region || region->origin != MAPPED) {
        return SIM_INVALID_VALUE;
    }
    region->physical->references++;
    *handle = handle_open(PHYSICAL, region->physical);
    return SIM_OK;
}

unsigned *sim_physical_sharing(void *handle) {
    physical_t *physical = handle_object(PHYSICAL, handle);
    return physical ? &physical->sharing : NULL;
}

sim_status_t sim_physical_release(void *handle) {
    physical_t *physical = handle_object(PHYSICAL, handle);
    if (!physical) {
        return SIM_INVALID_VALUE;
    }
    handle_close(handle);
    physical_release(physical);
    return SIM_OK;
}

sim_status_t sim_map(uintptr_t address, size_t size, void *handle) {
    physical_t *physical = handle_object(PHYSICAL, handle);
    const region_t *range = overlapping(&reservations, address, 1);
    if (!physical || physical->size != size || !whole_granules(address, size) || !range ||
        size > range->base + range->size - address || overlapping(&regions, address, size)) {
        return SIM_INVALID_VALUE;
    }
    physical->references++;
    region_add(&regions, (region_t){address, size, MAPPED, physical->device, .physical = physical});
    sim.live.mappings++;
    return SIM_OK;
}

static bool whole_mappings(uintptr_t address, size_t size) {
    const region_t *mapping = region_from(address, MAPPED);
    while (mapping && mapping->size < size) {
        size -= mapping->size;
        mapping = region_from(mapping->base + mapping->size, MAPPED);
    }
    return mapping && mapping->size == size;
}

sim_status_t sim_unmap(uintptr_t address, size_t size) {
    if (!whole_mappings(address, size)) {
        return SIM_INVALID_VALUE;
    }
    for (region_t *mapping; (mapping = overlapping(&regions, address, size));) {
        region_remove(&regions, mapping);
        sim.live.mappings--;
    }
    return SIM_OK;
}

sim_status_t sim_set_access(uintptr_t address, size_t size, int device, bool allowed) {
    SIM_TRY(sim_check_device(device));
    if (!whole_mappings(address, size)) {
        return SIM_INVALID_VALUE;
    }
    for (uintptr_t end = address + size; address < end;) {
        region_t *mapping = region_at(address);
        if (device != mapping->device && sim_quirk(SIM_QUIRK_NO_PEER_ACCESS)) {
            return SIM_INVALID_DEVICE;
        }
        mapping->access = (mapping->access & ~(1U << device)) | (unsigned)allowed << device;
        address += mapping->size;
    }
    return SIM_OK;
}

static bool reachable(const region_t *region, int reader) {
    if (region->origin == MAPPED) {
        return region->access & (reader == NO_DEVICE ? ~0U : 1U << reader);
    }
    return !region->physical || reader == NO_DEVICE || reader == region->device ||
           sim.devices[reader].reaches_peer;
}

bool memory_valid(uintptr_t address, size_t size, sim_space_t space, int reader) {
    if (space == SIM_PAGEABLE) {
        return reader == NO_DEVICE && address && address - heap >= (heap ? heap_bytes : 0) &&
               !overlapping(&reservations, address, 1);
    }
    const region_t *region = region_at(address);
    while (region && (region->physical != NULL) == (space == SIM_DEVICE) &&
           reachable(region, reader)) {
        size_t available = region->base + region->size - address;
        if (size <= available) {
            return true;
        }
        address += available;
        size -= available;
        region = region->origin == MAPPED ? region_from(address, MAPPED) : NULL;
    }
    return false;
}

/* The host bytes behind `address`; `*size` is cut to what is contiguous. Reading a page that was
 * never written gives NULL. */
static unsigned char *backing(uintptr_t address, size_t *size, bool writing) {
    const region_t *region = region_at(address);
    if (!region || !region->physical) {
        return (unsigned char *)address;
    }
    physical_t *physical = region->physical;
    size_t offset = address - region->base, index = offset / PAGE;
    size_t page_size = physical->size - index * PAGE < PAGE ? physical->size - index * PAGE : PAGE;
    *size = *size < page_size - offset % PAGE ? *size : page_size - offset % PAGE;
    if (!physical->pages) {
        physical->pages = sim_new(page_count(physical) * sizeof *physical->pages);
    }
    if (!physical->pages[index] && writing) {
        physical->pages[index] = memset(sim_new(page_size), SIM_POISON, page_size);
    }
    return physical->pages[index] ? physical->pages[index] + offset % PAGE : NULL;
}

void memory_read(void *to, uintptr_t address, size_t size) {
    for (size_t done = 0, step = size; done < size; done += step, step = size - done) {
        const unsigned char *from = backing(address + done, &step, false);
        if (from) {
            memmove((char *)to + done, from, step);
        } else {
            memset((char *)to + done, SIM_POISON, step);
        }
    }
}

void memory_write(uintptr_t address, const void *from, size_t size) {
    for (size_t done = 0, step = size; done < size; done += step, step = size - done) {
        unsigned char *to = backing(address + done, &step, true);
        memmove(to, (const char *)from + done, step);
    }
}

void memory_copy(uintptr_t dst, uintptr_t src, size_t size) {
    for (size_t done = 0, step = size; done < size; done += step, step = size - done) {
        unsigned char *to = backing(dst + done, &step, true);
        memory_read(to, src + done, step);
    }
}
