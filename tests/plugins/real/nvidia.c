/* The NVIDIA plugin against the toolkit's error codes, link stub and assembler. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

#include "common/cuda_family.h"
#include "nvidia/driver_list.h"
#include "nvidia/layouts.h"
#include "nvidia/own_ptx.h"
#include "support/testing.h"

/* After each of these the context is unusable. */
TEST(exactly_the_sticky_errors_lose_the_device) {
    static const CUresult sticky[] = {
        CUDA_ERROR_ECC_UNCORRECTABLE,
        CUDA_ERROR_NVLINK_UNCORRECTABLE,
        CUDA_ERROR_CONTAINED,
        CUDA_ERROR_ILLEGAL_ADDRESS,
        CUDA_ERROR_LAUNCH_TIMEOUT,
        CUDA_ERROR_CONTEXT_IS_DESTROYED,
        CUDA_ERROR_ASSERT,
        CUDA_ERROR_HARDWARE_STACK_ERROR,
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        CUDA_ERROR_MISALIGNED_ADDRESS,
        CUDA_ERROR_INVALID_ADDRESS_SPACE,
        CUDA_ERROR_INVALID_PC,
        CUDA_ERROR_LAUNCH_FAILED,
        CUDA_ERROR_TENSOR_MEMORY_LEAK,
        CUDA_ERROR_MPS_CLIENT_TERMINATED,
        CUDA_ERROR_EXTERNAL_DEVICE,
    };
    size_t next = 0;
    for (int code = 1; code <= CUDA_ERROR_UNKNOWN; ++code) {
        bool is_sticky = next < COUNT_OF(sticky) && (int)sticky[next] == code;
        assert_int_equal(cuda_family_status(code) == INFINI_STATUS_DEVICE_LOST, is_sticky);
        next += is_sticky;
    }
    assert_int_equal(next, COUNT_OF(sticky));
}

TEST(the_link_stub_is_not_a_device) {
    infinirtDeviceTypeInfo_t info = {.struct_size = sizeof info};
    assert_ok(infinirtGetDeviceTypeInfo(INFINI_DEVICE_NVIDIA, &info));
    assert_non_null(strstr(info.search_log, "/stub/libcuda.so.1: it is the toolkit's link stub"));
    /* A real driver, further along the path, is still found. */
    assert_true(info.device_count == 0 || strstr(info.search_log, "libcuda.so.1: loaded"));
}

TEST(the_link_stub_exports_every_name) {
#define NAME(need, name, parameters) #name,
    static const char *const names[] = {DRIVER_CALLS(NAME) "cuEventElapsedTime"};
    void *stub = dlopen("libcuda.so.1", RTLD_NOW);
    assert_non_null(stub);
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        if (!dlsym(stub, names[i])) {
            fail_msg("%s is not exported", names[i]);
        }
    }
}

static char cubin[1 << 21];

/* Assembles into `cubin`, and gives its size. */
static size_t assemble(const char *ptx, const char *gpu) {
    char command[4096];
    FILE *file = fopen("own.ptx", "w");
    assert_non_null(file);
    fputs(ptx, file);
    assert_int_equal(fclose(file), 0);
    snprintf(command, sizeof command,
             "'" PTXAS "' --warning-as-error --gpu-name %s own.ptx -o own.cubin", gpu);
    assert_int_equal(system(command), 0);
    file = fopen("own.cubin", "r");
    assert_non_null(file);
    size_t size = fread(cubin, 1, sizeof cubin - 1, file);
    assert_true(feof(file));
    fclose(file);
    cubin[size] = '\0';
    return size;
}

TEST(the_plugins_own_kernels_assemble) {
    _Static_assert(sizeof(infinirtCopy_t) == 24 && offsetof(infinirtCopy_t, src) == 8 &&
                       offsetof(infinirtCopy_t, size) == 16,
                   "the list kernel has these offsets built in");
    assemble(PTX_HEADER COPY_LIST_PTX LOOP_ARM_PTX ALIGNED_PTX, "sm_90");
    assemble(PTX_HEADER LOOP_DECIDE_PTX, "sm_90");
}

TEST(images_that_may_take_tensor_maps_are_told_from_others) {
    static const char plain[] = PTX_HEADER COPY_LIST_PTX,
                      aligned[] = PTX_HEADER COPY_LIST_PTX ALIGNED_PTX;
    assert_false(image_may_take_tensor_maps(plain, strlen(plain)));
    assert_true(image_may_take_tensor_maps(aligned, strlen(aligned)));
    assert_false(image_may_take_tensor_maps(cubin, assemble(plain, "sm_90")));
    assert_true(image_may_take_tensor_maps(cubin, assemble(aligned, "sm_90")));
    assert_true(image_may_take_tensor_maps("compressed", 10));
}

enum { KERNELS = 200, MOST_PARAMETERS = 9 };

typedef struct {
    size_t count, offsets[MOST_PARAMETERS], struct_size;
    bool is_plain;
} c_struct;

/* A cubin lists each kernel's parameters from the last to the first. Reads the next such list. */
static size_t read_parameters(const char **at, const char *end, parameter *parameters) {
    size_t count = 0;
    uint16_t record[8];
    do {
        const char *found = memmem(*at, (size_t)(end - *at), "\x04\x17\x0c\0\0\0\0", 8);
        if (!found) {
            return 0;
        }
        memcpy(record, found, sizeof record);
        *at = found + sizeof record;
        assert_in_range(record[4], 0, MOST_PARAMETERS - 1);
        parameters[record[4]] = (parameter){record[5], record[7] >> 2};
        count++;
    } while (record[4] != 0);
    return count;
}

/* Its last parameter has `number` + 1 bytes, by which it is known in the cubin. */
static c_struct write_random_kernel(FILE *ptx, unsigned number) {
    static const struct {
        size_t size, alignment;
    } kinds[] = {{4, 4},   {8, 8},   {8, 8},    {8, 8},     {48, 16},
                 {128, 8}, {32, 32}, {128, 64}, {128, 128}, {256, 64}};
    unsigned seed = number;
    c_struct made = {.count = 2 + (size_t)rand_r(&seed) % (MOST_PARAMETERS - 1)};
    size_t end = 0, largest = 1, kind_count = number % 4 ? COUNT_OF(kinds) : 6;
    fprintf(ptx, ".visible .entry k%u(", number);
    for (size_t i = 0; i < made.count; i++) {
        size_t kind = (size_t)rand_r(&seed) % kind_count;
        bool last = i + 1 == made.count;
        size_t size = last ? number + 1 : kinds[kind].size,
               alignment = last ? 1 : kinds[kind].alignment;
        fprintf(ptx, ".param .align %zu .b8 p%zu[%zu]%s", alignment, i, size,
                last ? ") { ret; }\n" : ", ");
        made.offsets[i] = (end + alignment - 1) & -alignment;
        end = made.offsets[i] + size;
        largest = alignment > largest ? alignment : largest;
    }
    made.struct_size = (end + largest - 1) & -largest;
    made.is_plain = largest <= 16;
    return made;
}

static void check_layouts(const char *ptx, const c_struct *structs, const char *gpu) {
    parameter parameters[MOST_PARAMETERS] = {{0}};
    const char *at = cubin, *end = cubin + assemble(PTX_HEADER ALIGNED_PTX, gpu);
    assert_int_equal(read_parameters(&at, end, parameters), 1);
    int skew = (int)((128 - parameters[0].offset) % 128);
    bool is_found[KERNELS] = {false};
    size_t seen = 0, found = 0, offsets[2 * MOST_PARAMETERS];
    at = cubin;
    end = cubin + assemble(ptx, gpu);
    for (size_t count; (count = read_parameters(&at, end, parameters)); seen++) {
        size_t number = parameters[count - 1].size - 1;
        const c_struct *expected = &structs[number];
        layout_count result =
            find_struct_layout(parameters, count, skew, expected->struct_size, offsets);
        assert_int_not_equal(result, NO_LAYOUT);
        if (result == ONE_LAYOUT) {
            assert_memory_equal(offsets, expected->offsets, count * sizeof *offsets);
            found += !is_found[number];
            is_found[number] = true;
        } else {
            assert_false(expected->is_plain);
        }
    }
    print_message("%s: %zu of %d layouts were found\n", gpu, found, KERNELS);
    assert_true(seen >= KERNELS && found >= KERNELS * 3 / 4);
}

TEST(a_struct_layout_that_is_worked_out_from_the_assemblers_is_never_wrong) {
    static c_struct structs[KERNELS];
    char *ptx = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&ptx, &size);
    fputs(PTX_HEADER, text);
    for (unsigned i = 0; i < KERNELS; i++) {
        structs[i] = write_random_kernel(text, i);
    }
    assert_int_equal(fclose(text), 0);
    check_layouts(ptx, structs, "sm_80");
    check_layouts(ptx, structs, "sm_90");
    check_layouts(ptx, structs, "sm_100");
    free(ptx);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exactly_the_sticky_errors_lose_the_device),
        cmocka_unit_test(the_link_stub_is_not_a_device),
        cmocka_unit_test(the_link_stub_exports_every_name),
        cmocka_unit_test(the_plugins_own_kernels_assemble),
        cmocka_unit_test(images_that_may_take_tensor_maps_are_told_from_others),
        cmocka_unit_test(a_struct_layout_that_is_worked_out_from_the_assemblers_is_never_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
