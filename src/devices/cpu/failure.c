/* The failure that a queue keeps until a synchronisation reports it. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "devices/cpu/queue.h"

void rt_queue_fail(rt_queue *queue, infiniStatus_t status) {
    pthread_mutex_lock(&queue->lock);
    if (queue->failure.status == RT_OK) {
        queue->failure = (rt_failure){status, strdup(rt_error_text())};
        queue->failed = true;
    }
    pthread_mutex_unlock(&queue->lock);
}

bool rt_cpu_queue_has_failed(void *queue) { return ((rt_queue *)queue)->failed; }

rt_failure rt_queue_copy_failure(rt_queue *queue) {
    rt_failure copy = {RT_OK, NULL};
    if (RT_UNLIKELY(RT_PEEK(queue->failed))) {
        pthread_mutex_lock(&queue->lock);
        copy.status = queue->failure.status;
        copy.message = queue->failure.message ? strdup(queue->failure.message) : NULL;
        pthread_mutex_unlock(&queue->lock);
    }
    return copy;
}

static rt_failure remove_failure(rt_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    rt_failure failure = queue->failure;
    queue->failure = (rt_failure){RT_OK, NULL};
    queue->failed = false;
    pthread_mutex_unlock(&queue->lock);
    return failure;
}

infiniStatus_t rt_queue_take_failure(rt_queue *queue) {
    rt_failure failure = remove_failure(queue);
    infiniStatus_t status = rt_failure_raise(&failure);
    free(failure.message);
    return status;
}

void rt_queue_forget_failure(rt_queue *queue) { free(remove_failure(queue).message); }

infiniStatus_t rt_failure_raise(const rt_failure *failure) {
    RT_REQUIRE(failure->status == RT_OK, failure->status, "%s",
               failure->message ? failure->message
                                : "queued work failed, and there was no memory to keep the cause");
    return RT_OK;
}
