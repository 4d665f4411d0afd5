#include "scenario.h"

#include <ftw.h>
#include <sys/wait.h>
#include <unistd.h>

const char *front;
static char folder[PATH_MAX];

static const char *type_name(const char *name) {
    static char type[32];
    snprintf(type, sizeof type, "%.*s", (int)strcspn(name, "_"), name);
    return type;
}

infiniDevice_t type_of_front(const char *name) {
    infiniDevice_t type;
    assert_ok(infinirtGetDeviceTypeByName(type_name(name), &type));
    return type;
}

static void set_root(const char *name) {
    const char *const *variables = vendor_named(type_name(name))->search.variables;
    char root[PATH_MAX];
    snprintf(root, sizeof root, SIM_ROOT "/%s", name);
    if (variables) {
        setenv(variables[0], root, 1);
    }
}

infiniDevice_t use_front(const char *name) {
    set_root(name);
    return type_of_front(name);
}

infinirtDeviceTypeInfo_t type_info(infiniDevice_t type) {
    infinirtDeviceTypeInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtGetDeviceTypeInfo(type, &info));
    return info;
}

uint64_t capabilities(infiniDevice_t type) {
    infinirtDeviceProperties_t properties = {.struct_size = sizeof properties};
    assert_ok(infinirtGetDeviceProperties(type, 0, &properties));
    return properties.capabilities;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) {
        fail_msg("\"%s\" is not in:\n%s", part, text);
    }
}

const char *new_folder(void) {
    char name[] = "scenario-XXXXXX";
    assert_non_null(mkdtemp(name));
    assert_non_null(realpath(name, folder));
    return folder;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED) {
    return remove(path);
}

void assert_works(infiniDevice_t type) {
    char *memory = NULL, text[8] = "";
    assert_ok(infinirtSetDevice(type, 0));
    assert_ok(infinirtMalloc((void **)&memory, 8));
    assert_ok(infinirtMemcpy(memory, "abc1234", 8, INFINIRT_MEMCPY_H2D));
    assert_ok(infinirtMemset(memory + 3, '-', 1));
    assert_ok(infinirtMemcpy(memory + 4, memory, 3, INFINIRT_MEMCPY_D2D));
    assert_ok(infinirtMemcpy(text, memory, 8, INFINIRT_MEMCPY_D2H));
    assert_string_equal(text, "abc-abc");
    assert_ok(infinirtFree(memory));
}

static int run_here(const scenario *chosen) {
    front = chosen->front;
    const struct CMUnitTest tests[] = {{.name = chosen->name, .test_func = chosen->run}};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (folder[0]) {
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
    return failures;
}

static void start_again(char *program, const scenario *chosen, size_t index) {
    for (const vendor *v = vendors; v->name; ++v) {
        FOR_EACH_NAME(variable, v->search.variables) { unsetenv(*variable); }
    }
    if (chosen->front) {
        set_root(chosen->front);
    }
    FOR_EACH_NAME(setting, chosen->environment) { putenv((char *)*setting); }
    char number[24];
    snprintf(number, sizeof number, "%zu", index);
    execv("/proc/self/exe", (char *[]){program, number, NULL});
    _exit(127);
}

int run_scenarios(int argc, char **argv, const scenario *scenarios, size_t count) {
    if (argc == 2) {
        return run_here(&scenarios[strtoul(argv[1], NULL, 10) % count]);
    }
    int failures = 0;
    for (size_t i = 0; i < count; ++i) {
        int status = -1;
        pid_t child = fork();
        if (child == 0) {
            start_again(argv[0], &scenarios[i], i);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) {
            fprintf(stderr, "scenario %zu failed: %s %s\n", i, scenarios[i].name,
                    scenarios[i].front ? scenarios[i].front : "");
            ++failures;
        }
    }
    return failures != 0;
}

static infiniStatus_t ignore_failure(infiniStatus_t status, const char *format UNUSED, ...) {
    return status;
}

static void ignore_note(const char *format UNUSED, ...) {}

const infinirtPlugin_t *open_plugin(const char *name) {
    static const infinirtHost_t host = {sizeof host, INFINIRT_PLUGIN_ABI, ignore_failure,
                                        ignore_note};
    char path[PATH_MAX];
    snprintf(path, sizeof path, SIM_ROOT "/../lib/infinirt/%s.so", type_name(name));
    __typeof__(infinirtPluginInit) *init;
    assert_true(symbol_bind(dlopen(path, RTLD_NOW), "", "infinirtPluginInit", &init));
    const infinirtPlugin_t *plugin;
    assert_int_equal(init(&host, &plugin), INFINI_STATUS_SUCCESS);
    return plugin;
}

void *open_plugin_device(const infinirtPlugin_t *plugin, int index) {
    static void *devices[SIM_DEVICE_COUNT]; /* they are never closed */
    infinirtDeviceProperties_t properties = {0};
    uintptr_t previous;
    assert_int_equal(plugin->describe(index, &properties), INFINI_STATUS_SUCCESS);
    assert_int_equal(plugin->open(index, &properties, &devices[index]), INFINI_STATUS_SUCCESS);
    assert_int_equal(plugin->enter(devices[index], &previous), INFINI_STATUS_SUCCESS);
    return devices[index];
}

void bind_front(const char *symbol_name, void *pointer) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, SIM_ROOT "/%s/control.so", front);
    assert_true(symbol_bind(dlopen(path, RTLD_NOW), "", symbol_name, pointer));
}
