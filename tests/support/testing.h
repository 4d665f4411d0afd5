/* cmocka, the library, and assertions that show its message. */
#ifndef TESTS_TESTING_H
#define TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <infini/rt.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <cmocka.h>
#ifdef __cplusplus
}
#endif

static inline void check_status(infiniStatus_t status, infiniStatus_t expected, const char *text,
                                const char *call, const char *file, int line) {
    const char *message = status ? infinirtGetLastErrorMessage() : "";
    if (status != expected || !strstr(message, text)) {
        print_error("%s\n  gave %s \"%s\"\n  want %s \"%s\"\n", call, infinirtGetStatusName(status),
                    message, infinirtGetStatusName(expected), text);
        _fail(file, line);
        abort(); /* not reached, which static analysis cannot tell from cmocka's header */
    }
}

#define assert_ok(call) check_status(call, INFINI_STATUS_SUCCESS, "", #call, __FILE__, __LINE__)
/* The call returns `status`, and its message contains `text`. */
#define assert_fails(call, status, text) check_status(call, status, text, #call, __FILE__, __LINE__)

#define TEST(name) static void name(void **state __attribute__((unused)))

#endif
