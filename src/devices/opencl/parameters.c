/* A launch brings its arguments as one C struct, and OpenCL takes them one by one. The driver tells
 * each parameter's type only by name, so only the built-in scalars and vectors have a known size.
 */
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

typedef struct {
    enum { BY_VALUE, POINTER, LOCAL_MEMORY } kind;
    size_t offset, size; /* a `local` pointer takes no room in the struct */
} parameter;

struct parameter_list {
    size_t size, padded_size;
    uint32_t count;
    parameter all[];
};

/* Of a type such as "uint" or "float4", which is its alignment too. 0 if it is not built in. */
static size_t size_of(const char *type) {
    static const struct {
        const char *name;
        size_t size;
    } scalars[] = {{"char", 1}, {"uchar", 1}, {"short", 2}, {"ushort", 2}, {"half", 2},  {"int", 4},
                   {"uint", 4}, {"float", 4}, {"long", 8},  {"ulong", 8},  {"double", 8}},
      widths[] = {{"", 1}, {"2", 2}, {"3", 4}, {"4", 4}, {"8", 8}, {"16", 16}};
    for (size_t i = 0; i < COUNT_OF(scalars); ++i) {
        size_t length = strlen(scalars[i].name);
        for (size_t j = 0; j < COUNT_OF(widths); ++j) {
            if (!strncmp(type, scalars[i].name, length) && !strcmp(type + length, widths[j].name)) {
                return scalars[i].size * widths[j].size;
            }
        }
    }
    return 0;
}

static infiniStatus_t classify(cl_kernel kernel, uint32_t index, parameter *found) {
    uint32_t space;
    char type[256];
    TRY(CALL(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
             &space, NULL));
    TRY(CALL(clGetKernelArgInfo, kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL));
    if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
        *found = (parameter){.kind = LOCAL_MEMORY};
    } else if (strchr(type, '*')) {
        *found = (parameter){.kind = POINTER, .size = sizeof(void *)};
    } else {
        *found = (parameter){.kind = BY_VALUE, .size = size_of(type)};
        if (found->size == 0) {
            return plugin_fail(INFINI_STATUS_NOT_IMPLEMENTED,
                               "parameter %u is of type %s; only pointers and the built-in scalars "
                               "and vectors, by their own names, can be passed",
                               index, type);
        }
    }
    return PLUGIN_OK;
}

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static infiniStatus_t lay_out(cl_kernel kernel, parameter_list *list) {
    size_t alignment = 1;
    for (uint32_t i = 0; i < list->count; ++i) {
        parameter *next = &list->all[i];
        TRY(classify(kernel, i, next));
        if (next->size) {
            next->offset = round_up(list->size, next->size);
            list->size = next->offset + next->size;
            alignment = next->size > alignment ? next->size : alignment;
        }
    }
    list->padded_size = round_up(list->size, alignment);
    return PLUGIN_OK;
}

infiniStatus_t parameters_read(cl_kernel kernel, parameter_list **list) {
    uint32_t count;
    TRY(CALL(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
    *list = calloc(1, sizeof **list + count * sizeof(parameter));
    if (!*list) {
        return plugin_out_of_memory();
    }
    (*list)->count = count;
    return lay_out(kernel, *list);
}

infiniStatus_t parameters_set(const parameter_list *list, cl_kernel kernel, const void *args,
                              size_t args_size, size_t shared_bytes) {
    if (args_size < list->size || args_size > list->padded_size) {
        return plugin_fail(INFINI_STATUS_BAD_PARAM,
                           "the kernel takes %zu bytes of arguments, not %zu", list->size,
                           args_size);
    }
    for (uint32_t i = 0; i < list->count; ++i) {
        const parameter *next = &list->all[i];
        if (next->kind == LOCAL_MEMORY) {
            TRY(CALL(clSetKernelArg, kernel, i, shared_bytes, NULL));
        } else if (next->kind == POINTER) {
            void *pointer;
            memcpy(&pointer, (const char *)args + next->offset, sizeof pointer);
            TRY(CALL(clSetKernelArgSVMPointer, kernel, i, pointer));
        } else {
            TRY(CALL(clSetKernelArg, kernel, i, next->size, (const char *)args + next->offset));
        }
    }
    return PLUGIN_OK;
}
