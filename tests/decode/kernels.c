/* The CPU kernels' arithmetic against double precision, for each instruction set that runs here. */
#include <math.h>

#include "reference.h"

static const infinirtCpuKernelFn_t *kernels;

static double value_of(dtype type, uint32_t bits) {
    int fraction_bits = type == F32 ? 23 : type == F16 ? 10 : 7, bias = type == F16 ? 15 : 127;
    int exponent = (int)(bits >> fraction_bits) & (2 * bias + 1);
    double fraction = ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
    double size = exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
    return exponent > 2 * bias ? NAN : bits >> (type == F32 ? 31 : 15) ? -size : size;
}

static infiniStatus_t launch_here(kernel_id kernel, uint32_t blocks, const kernel_args *args,
                                  infinirtStream_t stream __attribute__((unused))) {
    kernels[kernel](args, 0, blocks);
    return INFINI_STATUS_SUCCESS;
}

static op_queue queue = {.device = &(const backend){.launch = launch_here}};

static uint32_t random_bits(void) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(seed >> 32);
}

static bool upload(matrix *weights, const void *values) {
    return succeeded(infinirtMalloc(&weights->data, matrix_bytes(*weights))) &&
           matrix_upload(*weights, values);
}

TEST(every_finite_16_bit_weight_is_widened_exactly) {
    enum { COUNT = 1 << 16 };
    static uint16_t bits[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        bits[i] = (uint16_t)i;
    }
    for (dtype type = F16; type <= BF16; type++) {
        matrix weights = {NULL, COUNT, 1, type};
        assert_works(upload(&weights, bits));
        tensor out = op_gemm(&queue, "widen", (tensor){&(float){1}, 1, 1}, weights);
        for (uint32_t i = 0; i < COUNT; i++) {
            assert_true(isnan(value_of(type, i)) || ((float *)out.data)[i] == value_of(type, i));
        }
        op_free(&queue, out);
        assert_ok(infinirtFree(weights.data));
    }
}

static void assert_product(dtype type, uint32_t rows, uint32_t width, uint32_t depth) {
    enum { MOST = 40 * 40 };
    uint32_t singles[MOST];
    uint16_t halves[MOST];
    float x[MOST];
    double expected[MOST];
    for (size_t i = 0; i < MOST; i++) { /* either sign, and below 2 */
        singles[i] = (random_bits() & 0x80ffffff) | 0x3f000000;
        halves[i] = (uint16_t)(type == F16 ? random_bits() & 0xbfff : singles[i] >> 16);
        expected[i] = value_of(type, type == F32 ? singles[i] : halves[i]);
        x[i] = (float)(random_bits() % 2001) / 1000 - 1;
    }
    matrix weights = {NULL, width, depth, type};
    assert_works(upload(&weights, type == F32 ? (void *)singles : halves));
    tensor out = op_gemm(&queue, "product", (tensor){x, rows, depth}, weights);
    for (size_t i = 0; i < (size_t)rows * width; i++) {
        double sum = 0;
        for (size_t k = 0; k < depth; k++) {
            sum += x[i / width * depth + k] * expected[i % width * depth + k];
        }
        assert_true(fabs(((float *)out.data)[i] - sum) < 2e-5);
    }
    op_free(&queue, out);
    assert_ok(infinirtFree(weights.data));
}

TEST(products_are_right_for_every_type_and_every_remainder) {
    for (dtype type = F32; type < DTYPE_COUNT; type++) {
        for (uint32_t rows = 1; rows <= 2 * TILE + 1; rows++) {
            for (uint32_t depth = 1; depth < 40; depth += 7) {
                assert_product(type, rows, 1 + random_bits() % 40, depth);
            }
        }
    }
}

TEST(the_exponential_is_close_everywhere_and_passes_on_a_nan) {
    enum { COUNT = 20001 };
    static float gate[COUNT], up[COUNT], x[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        gate[i] = x[i] = i ? (float)i / 100 - 100 : NAN;
        up[i] = 1;
    }
    op_swiglu(&queue, (tensor){gate, 1, COUNT}, (tensor){up, 1, COUNT});
    assert_true(isnan(gate[0]));
    for (size_t i = 1; i < COUNT; i++) {
        double expected = x[i] / (1 + exp(-(double)x[i]));
        assert_true(fabs(gate[i] - expected) <= 3e-7 * fabs(expected) + 1e-32);
    }
}

TEST(argmax_takes_the_first_of_the_largest_and_marks_what_is_not_finite) {
    enum { WIDTH = 77 };
    float x[4][WIDTH] = {{[9] = 2, [70] = 2}, {[76] = 1}, {[40] = NAN}, {[75] = -INFINITY}};
    tensor out = op_argmax(&queue, (tensor){x, 4, WIDTH});
    assert_memory_equal(out.data, ((uint32_t[]){9, 76, WIDTH, WIDTH}), tensor_bytes(out));
    op_free(&queue, out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_finite_16_bit_weight_is_widened_exactly),
        cmocka_unit_test(products_are_right_for_every_type_and_every_remainder),
        cmocka_unit_test(the_exponential_is_close_everywhere_and_passes_on_a_nan),
        cmocka_unit_test(argmax_takes_the_first_of_the_largest_and_marks_what_is_not_finite),
    };
    kernels = portable_kernels;
    int failures = cmocka_run_group_tests_name("portable", tests, NULL, NULL);
    kernels = cpu_kernels();
    if (kernels != portable_kernels) {
        failures += cmocka_run_group_tests_name("this processor's", tests, NULL, NULL);
    }
    return failures;
}
