/* Compiles only if the plugin's declarations are those of OpenCL's own headers. */
#include <CL/cl.h>

#include "opencl/api_list.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_ERROR(name, value, status) SAME_VALUE(name, value)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define SAME_TYPE(result, name, parameters) result name parameters;

OPENCL_CONSTANTS(SAME_VALUE)
OPENCL_ERRORS(SAME_ERROR)
OPENCL_CALLS(SAME_TYPE)
