/* The failure that a queue keeps until a synchronisation reports it. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/fork.h"
#include "devices/cpu/queue.h"

void rt_queue_fail(rt_queue *queue, infiniStatus_t status) {
    pthread_mutex_lock(&queue->lock);
    if (queue->failure.status == RT_OK) {
        queue->failure = (rt_failure){status, strdup(rt_error_text())};
        queue->failed = true;
    }
    pthread_mutex_unlock(&queue->lock);
}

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
    queue->told_device_at = 0;
    pthread_mutex_unlock(&queue->lock);
    return failure;
}

static infiniStatus_t raise_and_end(rt_failure failure) {
    infiniStatus_t status = rt_failure_raise(&failure);
    free(failure.message);
    return status;
}

infiniStatus_t rt_queue_take_failure(rt_queue *queue) {
    return raise_and_end(remove_failure(queue));
}

RT_GLOBAL_MUTEX(bequeathed_mutex);
static rt_failure bequeathed; /* the first one; a queue also keeps only its first */

RT_IN_FORKED_CHILD(forget_bequeathed_failure) {
    free(bequeathed.message);
    bequeathed = (rt_failure){RT_OK, NULL};
}

void rt_queue_bequeath_failure(rt_queue *queue) {
    rt_failure failure = remove_failure(queue);
    pthread_mutex_lock(&bequeathed_mutex);
    if (bequeathed.status == RT_OK) {
        bequeathed = failure;
    } else {
        free(failure.message);
    }
    pthread_mutex_unlock(&bequeathed_mutex);
}

/* Bystanders hear of a failure once, and again only if more work has been skipped since. */
static infiniStatus_t report_to_bystander(rt_queue *queue) {
    const uint64_t position = queue->submitted + 1;
    pthread_mutex_lock(&queue->lock);
    bool is_news = queue->told_device_at != position;
    queue->told_device_at = position;
    infiniStatus_t status = is_news ? rt_failure_raise(&queue->failure) : RT_OK;
    pthread_mutex_unlock(&queue->lock);
    return status;
}

infiniStatus_t rt_queues_report(void) {
    for (rt_queue *queue = rt_queues_made(); queue; queue = queue->next_made) {
        if (RT_UNLIKELY(queue->failed)) {
            bool is_ours = queue->retired || RT_PEEK(queue->submitter) == &rt_thread;
            RT_TRY(is_ours ? rt_queue_take_failure(queue) : report_to_bystander(queue));
        }
    }
    pthread_mutex_lock(&bequeathed_mutex);
    rt_failure failure = bequeathed;
    bequeathed = (rt_failure){RT_OK, NULL};
    pthread_mutex_unlock(&bequeathed_mutex);
    return raise_and_end(failure);
}

infiniStatus_t rt_failure_raise(const rt_failure *failure) {
    RT_REQUIRE(failure->status == RT_OK, failure->status, "%s",
               failure->message ? failure->message
                                : "queued work failed, and there was no memory to keep the cause");
    return RT_OK;
}
