/* A vendor's library is searched for once per process, so each scenario runs in a new one. */
#ifndef TESTS_PLUGINS_SCENARIO_H
#define TESTS_PLUGINS_SCENARIO_H

#include "simulator/control.h"
#include "support/testing.h"

#include "common/symbols.h"
#include "common/vendors.h"

typedef struct {
    const char *name;
    CMUnitTestFunction run;
    /* Found through its type's first variable, if it has one. May be NULL. */
    const char *front;
    const char *const *environment; /* NAME=value */
} scenario;

#define SCENARIO(test, ...)                                                                        \
    { .name = #test, .run = test, __VA_ARGS__ }

/* A test program's main. */
int run_scenarios(int argc, char **argv, const scenario *scenarios, size_t count);

/* The running scenario's front. */
extern const char *front;

/* Points a front's type at it, and returns the type. */
infiniDevice_t use_front(const char *name);
infiniDevice_t type_of_front(const char *name);

/* The table of a front's plugin, without the core. */
const infinirtPlugin_t *open_plugin(const char *name);
/* Opens a device of that table, which stays the vendor's current one. */
void *open_plugin_device(const infinirtPlugin_t *plugin, int index);
/* Sets a function pointer to an export of the running scenario's front. */
void bind_front(const char *symbol_name, void *pointer);

infinirtDeviceTypeInfo_t type_info(infiniDevice_t type);
uint64_t capabilities(infiniDevice_t type);
void assert_contains(const char *text, const char *part);

/* A new empty folder under the working directory. The result is absolute. */
const char *new_folder(void);

/* Makes device 0 current and fills, copies and reads memory there. */
void assert_works(infiniDevice_t type);

#endif
