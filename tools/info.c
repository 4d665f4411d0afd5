/* `infinirt info`: the devices and, on request, why the others are missing. */
#include <stdio.h>
#include <stdlib.h>

#include "catalog.h"
#include "text.h"
#include "tool.h"

typedef struct {
    const char *type_name;
    int id;
    infinirtDeviceProperties_t properties;
    bool knows_free_bytes;
    size_t free_bytes;
    const char *error; /* why the device cannot be used, or NULL */
} device_facts;

/* `index` counts the entries printed so far in the list. */
typedef struct {
    const char *begin_devices, *begin_types, *begin_variables, *end;
    void (*version)(const char *version);
    void (*device)(size_t index, const device_facts *device);
    void (*type)(size_t index, infiniDevice_t type, const infinirtDeviceTypeInfo_t *info);
    void (*variable)(size_t index, const infinirtVariable_t *variable, const char *value);
} output_format;

static double gibibytes(size_t bytes) { return (double)bytes / (1 << 30); }

static void plain_version(const char *version) { printf("infinirt %s\n", version); }

static void plain_device(size_t index, const device_facts *device) {
    (void)index;
    const infinirtDeviceProperties_t *properties = &device->properties;
    putchar('\n');
    print_plain(device->type_name, "");
    printf(":%d  ", device->id);
    print_plain(properties->name, "  ");
    if (device->error) {
        fputs("\n  unusable      ", stdout);
        print_plain(device->error, "                ");
        putchar('\n');
        return;
    }
    fputs("\n  memory        ", stdout);
    if (device->knows_free_bytes) {
        printf("%.1f GiB free of ", gibibytes(device->free_bytes));
    }
    if (properties->total_bytes) {
        printf("%.1f GiB\n", gibibytes(properties->total_bytes));
    } else {
        puts("unknown");
    }
    if (properties->processor_count) {
        printf("  processors    %u\n", properties->processor_count);
    }
    if (properties->architecture_major) {
        printf("  architecture  %d.%d\n", properties->architecture_major,
               properties->architecture_minor);
    }
    fputs("  capabilities ", stdout);
    for (const capability_name *capability = capability_names; capability->name; ++capability) {
        if (properties->capabilities & capability->bit) {
            printf(" %s", capability->name);
        }
    }
    puts(properties->capabilities ? "" : " none");
}

static void plain_type(size_t index, infiniDevice_t type, const infinirtDeviceTypeInfo_t *info) {
    (void)index;
    fputs("  ", stdout);
    print_plain(info->name, "");
    printf(" (type %d): ", (int)type);
    if (info->device_count) {
        printf("%d device%s", info->device_count, info->device_count == 1 ? "" : "s");
    } else {
        print_plain(info->reason, "    ");
    }
    if (*info->search_log) {
        fputs("\n      ", stdout);
        print_plain(info->search_log, "      ");
    }
    putchar('\n');
}

static void plain_variable(size_t index, const infinirtVariable_t *variable, const char *value) {
    (void)index;
    printf("  %s%s", variable->name, value ? "=" : " (not set)");
    print_plain(value ? value : "", "    ");
    printf("\n      %s\n", variable->help);
}

static void json_text(const char *before, const char *key, const char *text) {
    printf("%s\"%s\": ", before, key);
    print_json_string(text);
}

static const char *json_entry(size_t index) { return index ? ",\n    {" : "\n    {"; }

static void json_version(const char *version) { json_text("{\n  ", "version", version); }

static void json_device(size_t index, const device_facts *device) {
    const infinirtDeviceProperties_t *properties = &device->properties;
    json_text(json_entry(index), "type", device->type_name);
    printf(", \"id\": %d", device->id);
    json_text(", ", "name", properties->name);
    json_text(", ", "error", device->error);
    printf(",\n     \"total_bytes\": %zu, \"free_bytes\": ", properties->total_bytes);
    if (device->knows_free_bytes) {
        printf("%zu", device->free_bytes);
    } else {
        print_json_string(NULL);
    }
    printf(", \"map_granularity\": %zu,\n     \"processor_count\": %u, \"warp_size\": %u, "
           "\"max_threads_per_block\": %u, \"max_shared_bytes\": %u,\n",
           properties->map_granularity, properties->processor_count, properties->warp_size,
           properties->max_threads_per_block, properties->max_shared_bytes);
    printf("     \"architecture_major\": %d, \"architecture_minor\": %d, \"least_priority\": %d, "
           "\"greatest_priority\": %d,\n     \"capabilities\": [",
           properties->architecture_major, properties->architecture_minor,
           properties->least_priority, properties->greatest_priority);
    const char *separator = "";
    for (const capability_name *capability = capability_names; capability->name; ++capability) {
        if (properties->capabilities & capability->bit) {
            printf("%s\"%s\"", separator, capability->name);
            separator = ", ";
        }
    }
    fputs("]}", stdout);
}

static void json_type(size_t index, infiniDevice_t type, const infinirtDeviceTypeInfo_t *info) {
    json_text(json_entry(index), "name", info->name);
    printf(", \"number\": %d, \"device_count\": %d", (int)type, info->device_count);
    json_text(", ", "reason", info->reason);
    json_text(", ", "search_log", info->search_log);
    putchar('}');
}

static void json_variable(size_t index, const infinirtVariable_t *variable, const char *value) {
    json_text(json_entry(index), "name", variable->name);
    json_text(", ", "value", value);
    json_text(", ", "help", variable->help);
    putchar('}');
}

static const output_format plain_format = {.begin_devices = "",
                                           .begin_types = "\nDevice types\n",
                                           .begin_variables = "\nEnvironment variables\n",
                                           .end = "",
                                           .version = plain_version,
                                           .device = plain_device,
                                           .type = plain_type,
                                           .variable = plain_variable};

static const output_format json_format = {.begin_devices = ",\n  \"devices\": [",
                                          .begin_types = "\n  ],\n  \"types\": [",
                                          .begin_variables = "\n  ],\n  \"variables\": [",
                                          .end = "\n  ]\n}\n",
                                          .version = json_version,
                                          .device = json_device,
                                          .type = json_type,
                                          .variable = json_variable};

/* Asking for the memory opens the device, so the properties after it have passed its self-test. */
static device_facts examine(infiniDevice_t type, const char *type_name, int id) {
    device_facts device = {type_name, id, .properties.struct_size = sizeof device.properties};
    size_t total_bytes = 0;
    infiniStatus_t memory = infinirtGetMemInfo(type, id, &device.free_bytes, &total_bytes);
    device.knows_free_bytes = memory == INFINI_STATUS_SUCCESS;
    if (infinirtGetDeviceProperties(type, id, &device.properties) != INFINI_STATUS_SUCCESS ||
        (!device.knows_free_bytes && memory != INFINI_STATUS_NOT_IMPLEMENTED)) {
        device.error = infinirtGetLastErrorMessage();
    }
    if (device.knows_free_bytes) {
        device.properties.total_bytes = total_bytes;
    }
    return device;
}

static infinirtDeviceTypeInfo_t describe_type(infiniDevice_t type) {
    infinirtDeviceTypeInfo_t info = {sizeof info, "?", 0, "", ""};
    if (infinirtGetDeviceTypeInfo(type, &info) != INFINI_STATUS_SUCCESS) {
        info.reason = infinirtGetLastErrorMessage();
    }
    return info;
}

int run_info(const tool_options *options) {
    const output_format *format = options->json ? &json_format : &plain_format;
    size_t type_count;
    infiniDevice_t *types = list_device_types(&type_count);
    if (!types) {
        return EXIT_FAILURE;
    }
    format->version(infinirtGetVersion());
    fputs(format->begin_devices, stdout);
    for (size_t i = 0, printed = 0; i < type_count; ++i) {
        infinirtDeviceTypeInfo_t info = describe_type(types[i]);
        for (int id = 0; id < info.device_count; ++id) {
            device_facts device = examine(types[i], info.name, id);
            format->device(printed++, &device);
        }
    }
    if (options->verbose) {
        fputs(format->begin_types, stdout);
        for (size_t i = 0; i < type_count; ++i) {
            infinirtDeviceTypeInfo_t info = describe_type(types[i]);
            format->type(i, types[i], &info);
        }
        fputs(format->begin_variables, stdout);
        const infinirtVariable_t *variable;
        for (size_t i = 0; (variable = infinirtGetVariable(i)); ++i) {
            format->variable(i, variable, getenv(variable->name));
        }
    }
    fputs(format->end, stdout);
    free(types);
    return EXIT_SUCCESS;
}
