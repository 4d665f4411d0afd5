/* A tour of every public call that checks its results, and gets past one injected fault. */
#ifndef TESTS_FAULTS_TOUR_H
#define TESTS_FAULTS_TOUR_H

#include <stddef.h>

#include <infini/rt.h>

/* Called when a call fails. It checks that the fault explains the failure, and lifts it: whatever
 * fails afterwards fails the test. */
typedef void (*tour_mend)(infiniStatus_t status, const char *call);

/* It ends with everything destroyed, and checks that the pool is empty. */
void tour_run(tour_mend mend);

/* The text of each call that tours have made. */
const char *const *tour_calls(size_t *count);

#endif
