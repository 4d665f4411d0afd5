/* Work runs in the floating-point mode of the thread that launched it. */
#include <fenv.h>
#include <float.h>

#include "helpers.h"

typedef struct {
    int rounding;
    bool flushes;
} mode;

static void set_mode(mode wanted) {
    fesetround(wanted.rounding);
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~0x8000U) | (unsigned)wanted.flushes << 15);
#elif defined(__aarch64__)
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    __asm__ volatile("msr fpcr, %0"
                     :
                     : "r"((fpcr & ~(1UL << 24)) | (uint64_t)wanted.flushes << 24));
#endif
}

static bool is_in(mode expected) {
    volatile float tiny = FLT_MIN, one = 1;
    volatile float half = tiny / 2, sum = one + tiny;
    return fegetround() == expected.rounding && (half == 0) == expected.flushes &&
           (sum > 1) == (expected.rounding == FE_UPWARD);
}

static const mode modes[] = {{FE_TONEAREST, false}, {FE_UPWARD, true}, {FE_TOWARDZERO, false}};
static atomic_int wrong, elsewhere;
static pthread_t launcher;

static void check(void *expected) {
    wrong += !is_in(*(mode *)expected);
    elsewhere += !pthread_equal(pthread_self(), launcher);
}

static void check_blocks(const void *expected, size_t first, size_t end) {
    usleep(100 * (useconds_t)(end - first));
    check((void *)expected);
}

TEST(every_block_has_the_launchers_mode) {
    infinirtKernel_t kernel;
    assert_ok(infinirtKernelCreateCpu(&kernel, "check", check_blocks));
    for (size_t i = 0; i < 30 || elsewhere < 30; i++) {
        set_mode(modes[i % 3]);
        assert_ok(infinirtLaunchKernel(kernel, &(infinirtLaunchConfig_t){.grid = {8}},
                                       &modes[i % 3], sizeof *modes, NULL));
    }
    set_mode(modes[0]);
    assert_int_equal(wrong, 0);
    assert_ok(infinirtKernelDestroy(kernel));
}

TEST(queued_work_keeps_the_mode_of_its_launch_and_a_waiter_keeps_its_own) {
    infinirtStream_t stream = new_queue();
    for (size_t round = 0; round < 30; round++) {
        atomic_int done = 0;
        for (size_t i = 0; i < 3; i++) {
            set_mode(modes[i]);
            assert_ok(infinirtLaunchHostFunc(check, (void *)&modes[i], stream));
        }
        assert_ok(infinirtLaunchHostFunc(count, &done, stream));
        set_mode(modes[round % 3]);
        await_count(&done, round % 2 == 0);
        assert_ok(infinirtStreamSynchronize(stream));
        assert_true(is_in(modes[round % 3]));
    }
    set_mode(modes[0]);
    assert_int_equal(wrong, 0);
    assert_ok(infinirtStreamDestroy(stream));
}

int main(void) {
    launcher = pthread_self();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_block_has_the_launchers_mode),
        cmocka_unit_test(queued_work_keeps_the_mode_of_its_launch_and_a_waiter_keeps_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
