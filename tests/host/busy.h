/* Work for the host's habits to interfere with. */
#ifndef TESTS_HOST_BUSY_H
#define TESTS_HOST_BUSY_H

#include "load/axpb.h"

infinirtStream_t new_queue(void);

/* Takes streams, events, the pool, a kernel, a recording and a captured graph through their whole
 * lives on the current device, and checks the result. */
void use_everything(void);

/* Starts a thread that does so until the process ends, and returns once it has done so once. */
void keep_busy(void);

/* Queues a sleep, and then sets `*done` if that is not NULL. */
void queue_sleep(infinirtStream_t stream, atomic_bool *done);

#endif
