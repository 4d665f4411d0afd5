/* The mock's other exports, which must exist and are never reached. */
#include <stdlib.h>

#include "opencl/api_list.h"

#define UNREACHED(result, name, parameters)                                                        \
    __attribute__((weak)) void name(void) { abort(); }
OPENCL_CALLS(UNREACHED)
