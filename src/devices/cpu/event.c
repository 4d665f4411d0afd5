/* An event is a milestone of a queue, and what had happened by then. */
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "devices/cpu/queue.h"

/* Filled in by the task that a record queues. Waits that are queued keep it. */
typedef struct {
    atomic_uint references;
    uint64_t time_ns;
    rt_failure failure;
} record_outcome;

typedef struct {
    rt_milestone milestone;
    record_outcome *outcome; /* NULL for a record that needed no task */
    uint64_t time_ns;        /* of such a record */
} event_record;

typedef struct {
    atomic_uint lock; /* 0, or the holder's process_generation */
    bool timed;
    event_record latest;
} cpu_event;

static unsigned process_generation = 1;

RT_IN_FORKED_CHILD(count_fork) { process_generation++; }

static void lock_event(cpu_event *event) {
    unsigned holder;
    for (unsigned round = 0;
         (holder = atomic_exchange(&event->lock, process_generation)) == process_generation;
         round++) {
        rt_back_off(round);
    }
    if (RT_UNLIKELY(holder)) {
        event->latest = (event_record){0}; /* a thread of the parent was in the middle of it */
    }
}

static void unlock_event(cpu_event *event) {
    atomic_store_explicit(&event->lock, 0, memory_order_release);
}

static void release_outcome(record_outcome *outcome) {
    if (outcome && --outcome->references == 0) {
        free(outcome->failure.message);
        free(outcome);
    }
}

/* The caller releases the outcome. */
static event_record latest_record(cpu_event *event) {
    lock_event(event);
    event_record record = event->latest;
    if (record.outcome) {
        record.outcome->references++;
    }
    unlock_event(event);
    return record;
}

/* For a record that has been reached. Releases its outcome. */
static infiniStatus_t conclude(const event_record *record) {
    infiniStatus_t status = record->outcome ? rt_failure_raise(&record->outcome->failure) : RT_OK;
    release_outcome(record->outcome);
    return status;
}

infiniStatus_t rt_cpu_event_create(void *device, uint32_t flags, void **event) {
    (void)device;
    cpu_event *made = malloc(sizeof *made);
    if (!made) {
        return rt_fail_no_memory();
    }
    *made = (cpu_event){.timed = !(flags & INFINIRT_EVENT_DISABLE_TIMING)};
    *event = made;
    return RT_OK;
}

static void set_record(cpu_event *event, event_record record) {
    lock_event(event);
    record_outcome *replaced = event->latest.outcome;
    event->latest = record;
    unlock_event(event);
    release_outcome(replaced);
}

infiniStatus_t rt_cpu_event_destroy(void *device, void *event) {
    (void)device;
    set_record(event, (event_record){0});
    free(event);
    return RT_OK;
}

typedef struct {
    record_outcome *outcome;
    rt_queue *queue;
    bool timed;
} record_task;

static infiniStatus_t run_record(void *payload, bool skipped) {
    const record_task *task = payload;
    task->outcome->time_ns = task->timed ? rt_now_ns() : 0;
    if (skipped) {
        task->outcome->failure = rt_queue_copy_failure(task->queue);
    }
    release_outcome(task->outcome);
    return RT_OK;
}

static infiniStatus_t queue_record(const cpu_event *event, rt_queue *queue, event_record *record) {
    record_outcome *outcome = malloc(sizeof *outcome);
    if (!outcome) {
        return rt_fail_no_memory();
    }
    *outcome = (record_outcome){.references = 2};
    rt_task *task;
    infiniStatus_t status = rt_queue_reserve(queue, run_record, sizeof(record_task), &task);
    if (status != RT_OK) {
        free(outcome);
        return status;
    }
    *(record_task *)(task + 1) = (record_task){outcome, queue, event->timed};
    *record = (event_record){{queue, RT_PEEK(queue->submitted) + 1}, outcome, 0};
    rt_queue_commit(queue);
    return RT_OK;
}

infiniStatus_t rt_cpu_event_record(void *device, void *event, void *stream) {
    (void)device;
    cpu_event *self = event;
    rt_queue *queue = stream;
    event_record record = {0};
    if (queue && (!rt_queue_is_idle(queue) || queue->failed)) {
        RT_TRY(queue_record(self, queue, &record));
    } else if (self->timed) {
        record.time_ns = rt_now_ns();
    }
    set_record(self, record);
    return RT_OK;
}

infiniStatus_t rt_cpu_event_synchronize(void *device, void *event) {
    (void)device;
    event_record record = latest_record(event);
    infiniStatus_t status = rt_milestone_require(record.milestone);
    if (status != RT_OK) {
        release_outcome(record.outcome);
        return status;
    }
    return conclude(&record);
}

infiniStatus_t rt_cpu_event_query(void *device, void *event, bool *done) {
    (void)device;
    event_record record = latest_record(event);
    *done = rt_milestone_reached(record.milestone);
    if (!*done) {
        release_outcome(record.outcome);
        return RT_OK;
    }
    return conclude(&record);
}

static infiniStatus_t read_time(cpu_event *event, uint64_t *time_ns) {
    event_record record = latest_record(event);
    bool reached = rt_milestone_reached(record.milestone);
    *time_ns = reached && record.outcome ? record.outcome->time_ns : record.time_ns;
    release_outcome(record.outcome);
    RT_REQUIRE(reached, INFINI_STATUS_INVALID_STATE, "the event is not complete yet");
    return RT_OK;
}

infiniStatus_t rt_cpu_event_elapsed(void *device, void *start, void *end, float *ms) {
    (void)device;
    uint64_t start_ns, end_ns;
    RT_TRY(read_time(start, &start_ns));
    RT_TRY(read_time(end, &end_ns));
    *ms = (float)((double)(int64_t)(end_ns - start_ns) / 1e6);
    return RT_OK;
}

static infiniStatus_t run_wait(void *payload, bool skipped) {
    (void)skipped; /* a queue keeps only its first failure */
    return conclude(payload);
}

infiniStatus_t rt_cpu_stream_wait_event(void *device, void *stream, void *event) {
    if (!stream) {
        return rt_cpu_event_synchronize(device, event);
    }
    event_record record = latest_record(event);
    if (rt_milestone_reached(record.milestone) &&
        (!record.outcome || record.outcome->failure.status == RT_OK)) {
        return conclude(&record);
    }
    rt_task *task;
    infiniStatus_t status = rt_queue_reserve(stream, run_wait, sizeof record, &task);
    if (status != RT_OK) {
        release_outcome(record.outcome);
        return status;
    }
    task->waits = true;
    *(event_record *)(task + 1) = record;
    rt_queue_commit(stream);
    return RT_OK;
}
