#include "runtime/device_types.h"

#include <dirent.h>
#include <stdlib.h>

#include "base/fork.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/text.h"
#include "runtime/entry.h"
#include "runtime/plugin_folders.h"

static const struct {
    infiniDevice_t number;
    const char *name;
} known_names[] = {
    {INFINI_DEVICE_CPU, "cpu"},
    {INFINI_DEVICE_NVIDIA, "nvidia"},
    {INFINI_DEVICE_CAMBRICON, "cambricon"},
    {INFINI_DEVICE_ASCEND, "ascend"},
    {INFINI_DEVICE_METAX, "metax"},
    {INFINI_DEVICE_MOORE, "moore"},
    {INFINI_DEVICE_ILUVATAR, "iluvatar"},
    {INFINI_DEVICE_KUNLUN, "kunlun"},
    {INFINI_DEVICE_HYGON, "hygon"},
    {INFINI_DEVICE_QY, "qy"},
    {INFINI_DEVICE_ALI, "ali"},
    {INFINIRT_DEVICE_MARS, "mars"},
    {INFINIRT_DEVICE_AMD, "amd"},
    {INFINIRT_DEVICE_OPENCL, "opencl"},
};

static rt_device_type known_types[RT_COUNT(known_names)];
static rt_device_type *custom_types; /* in the order of their names */
static atomic_bool has_scanned;
RT_GLOBAL_MUTEX(scan_mutex);

__attribute__((constructor)) static void set_up_types(void) {
    for (size_t i = 0; i < RT_COUNT(known_names); i++) {
        known_types[i].number = known_names[i].number;
        memcpy(known_types[i].name, known_names[i].name, strlen(known_names[i].name));
    }
}

static rt_device_type *known_type_named(rt_span name) {
    if (rt_span_is(name, "thead")) { /* InfiniRT's name for it */
        name = (rt_span){"ali", 3};
    }
    for (size_t i = 0; i < RT_COUNT(known_types); i++) {
        if (rt_span_is(name, known_types[i].name)) {
            return &known_types[i];
        }
    }
    return NULL;
}

static infiniStatus_t add_custom_type(const char *file) {
    size_t length = strspn(file, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    const char *extension = strrchr(file, '.');
    if (!extension || strcmp(extension, ".so") != 0) {
        return RT_OK;
    }
    if (!length || length >= RT_TYPE_NAME_CAPACITY || file + length != extension) {
        rt_log(INFINIRT_LOG_WARNING,
               "%s is ignored: a plugin's name has at most %d lower-case letters, digits, _ and -",
               file, RT_TYPE_NAME_CAPACITY - 1);
        return RT_OK;
    }
    if (known_type_named((rt_span){file, length})) {
        return RT_OK;
    }
    char name[RT_TYPE_NAME_CAPACITY] = {0};
    memcpy(name, file, length);
    rt_device_type **link = &custom_types;
    while (*link && strcmp((*link)->name, name) < 0) {
        link = &(*link)->next;
    }
    if (!*link || strcmp((*link)->name, name) != 0) {
        rt_device_type *type = calloc(1, sizeof *type);
        if (!type) {
            return rt_fail_no_memory();
        }
        memcpy(type->name, name, sizeof name);
        type->next = *link;
        *link = type;
    }
    return RT_OK;
}

static infiniStatus_t scan_folders(void) {
    infiniStatus_t status = RT_OK;
    char folder[PATH_MAX];
    for (size_t i = 0; status == RT_OK && i < RT_PLUGIN_FOLDERS; i++) {
        DIR *directory = rt_plugin_folder(i, folder) ? opendir(folder) : NULL;
        if (directory) {
            for (struct dirent *entry; status == RT_OK && (entry = readdir(directory));) {
                status = add_custom_type(entry->d_name);
            }
            closedir(directory);
        }
    }
    unsigned number = INFINIRT_DEVICE_FIRST_CUSTOM;
    for (rt_device_type *type = custom_types; type; type = type->next) {
        type->number = (infiniDevice_t)number++;
    }
    atomic_store(&has_scanned, status == RT_OK);
    return status;
}

static infiniStatus_t find_custom_types(void) {
    if (atomic_load(&has_scanned)) {
        return RT_OK;
    }
    pthread_mutex_lock(&scan_mutex);
    infiniStatus_t status = atomic_load(&has_scanned) ? RT_OK : scan_folders();
    pthread_mutex_unlock(&scan_mutex);
    return status;
}

infiniStatus_t rt_type_find(infiniDevice_t number, rt_device_type **type) {
    for (size_t i = 0; i < RT_COUNT(known_types); i++) {
        if (known_names[i].number == number) {
            *type = &known_types[i];
            return RT_OK;
        }
    }
    RT_TRY(find_custom_types());
    for (*type = custom_types; *type; *type = (*type)->next) {
        if ((*type)->number == number) {
            return RT_OK;
        }
    }
    return rt_fail(INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED, "there is no device type %d",
                   (int)number);
}

static infiniStatus_t find_named(rt_span name, rt_device_type **type) {
    if ((*type = known_type_named(name))) {
        return RT_OK;
    }
    RT_TRY(find_custom_types());
    for (*type = custom_types; *type; *type = (*type)->next) {
        if (rt_span_is(name, (*type)->name)) {
            return RT_OK;
        }
    }
    return rt_fail(INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED, "no device type is named \"%.*s\"",
                   (int)name.length, name.start);
}

infiniStatus_t rt_type_check_allowed_names(void) {
    const char *list = rt_settings.devices;
    for (rt_span word; list && (word = rt_next_word(&list)).length;) {
        rt_device_type *named = NULL;
        infiniStatus_t status = find_named(word, &named);
        RT_REQUIRE(status != INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED, INFINI_STATUS_BAD_PARAM,
                   "INFINI_RT_DEVICES is \"%s\", and %s; expected names such as cpu,nvidia",
                   rt_settings.devices, rt_error_text());
        RT_TRY(status);
    }
    return RT_OK;
}

infiniStatus_t rt_type_require_allowed(const rt_device_type *type) {
    const char *list = rt_settings.devices;
    if (!list || type->number == INFINI_DEVICE_CPU) {
        return RT_OK;
    }
    for (rt_span word; (word = rt_next_word(&list)).length;) {
        rt_device_type *named = NULL;
        if (find_named(word, &named) == RT_OK && named == type) {
            return RT_OK;
        }
    }
    return rt_fail(INFINI_STATUS_DEVICE_TYPE_NOT_SUPPORTED, "INFINI_RT_DEVICES=%s leaves it out",
                   rt_settings.devices);
}

static infiniStatus_t list_types(infiniDevice_t *types, size_t capacity, size_t *count) {
    RT_REQUIRE_POINTER(count);
    RT_REQUIRE(types || !capacity, INFINI_STATUS_NULL_POINTER, "`types` is NULL");
    RT_TRY(find_custom_types());
    *count = RT_COUNT(known_types);
    for (rt_device_type *type = custom_types; type; type = type->next) {
        ++*count;
    }
    for (size_t i = 0; i < RT_MIN(*count, capacity); i++) {
        types[i] = i < RT_COUNT(known_types)
                       ? known_types[i].number
                       : (infiniDevice_t)(INFINIRT_DEVICE_FIRST_CUSTOM + i - RT_COUNT(known_types));
    }
    return RT_OK;
}

infiniStatus_t infinirtGetDeviceTypes(infiniDevice_t *types, size_t capacity, size_t *count) {
    RT_ENTRY(list_types(types, capacity, count));
}

infiniStatus_t rt_type_find_named(const char *name, rt_device_type **type) {
    return find_named(rt_trim(name, strlen(name)), type);
}

static infiniStatus_t type_by_name(const char *name, infiniDevice_t *type) {
    RT_REQUIRE_POINTER(name);
    RT_REQUIRE_POINTER(type);
    rt_device_type *found = NULL;
    RT_TRY(rt_type_find_named(name, &found));
    *type = found->number;
    return RT_OK;
}

infiniStatus_t infinirtGetDeviceTypeByName(const char *name, infiniDevice_t *type) {
    RT_ENTRY(type_by_name(name, type));
}
