#include "graph/record/recorder.h"

#include "base/fork.h"
#include "base/settings.h"
#include "graph/record/builder.h"
#include "graph/record/placeholder.h"
#include "graph/record/port.h"
#include "runtime/entry.h"

typedef struct rt_recorder {
    rt_builder builder;
    rt_port *port;
    struct rt_recorder *next;
} rt_recorder;

/* Taken before any port's mutex. Not held across fork: the child drops the list. */
static pthread_mutex_t recorders_mutex = PTHREAD_MUTEX_INITIALIZER;
static rt_recorder *recorders;

RT_IN_FORKED_CHILD(forget_inherited_recorders) {
    pthread_mutex_init(&recorders_mutex, NULL);
    recorders = NULL;
}

static infiniStatus_t require_unwritten(rt_builder *builder, const void *ptr, size_t size) {
    const rt_fragment *written =
        builder->out_of_memory
            ? NULL
            : rt_dependencies_find(&builder->dependencies, (uintptr_t)ptr, size, true);
    RT_REQUIRE(!written, INFINI_STATUS_INVALID_STATE,
               "operation \"%s\" writes %p, and has not run: its stream is still recording",
               builder->program->ops.items[written->writer - 1].name, ptr);
    return RT_OK;
}

static infiniStatus_t refuse_written_range(const void *ptr, size_t size) {
    infiniStatus_t status = RT_OK;
    pthread_mutex_lock(&recorders_mutex);
    for (rt_recorder *recorder = recorders; recorder && status == RT_OK;
         recorder = recorder->next) {
        pthread_mutex_lock(&recorder->port->mutex);
        status = require_unwritten(&recorder->builder, ptr, size);
        pthread_mutex_unlock(&recorder->port->mutex);
    }
    pthread_mutex_unlock(&recorders_mutex);
    return status;
}

/* Installs `recorder`, or with NULL takes the present one out. Returns the one that was there. */
static rt_recorder *exchange(rt_port *port, rt_recorder *recorder) {
    pthread_mutex_lock(&recorders_mutex);
    pthread_mutex_lock(&port->mutex);
    rt_recorder *present = port->recorder;
    if (recorder && !rt_stream_sink(port->stream)) {
        recorder->next = recorders;
        port->recorder = recorders = recorder;
        atomic_store(&port->stream->sink, &port->recording_sink);
        present = recorder;
    } else if (!recorder && present) {
        rt_recorder **link = &recorders;
        while (*link != present) {
            link = &(*link)->next;
        }
        *link = present->next;
        port->recorder = NULL;
        atomic_store(&port->stream->sink, NULL);
    }
    pthread_mutex_unlock(&port->mutex);
    atomic_store(&rt_blocking_range_guard, recorders ? refuse_written_range : NULL);
    pthread_mutex_unlock(&recorders_mutex);
    return present;
}

static void discard(rt_recorder *recorder) {
    rt_builder_abandon(&recorder->builder);
    rt_release(recorder->builder.program);
    free(recorder);
}

static rt_port *port_of(rt_sink *sink) { return RT_CONTAINER(sink, rt_port, recording_sink); }

/* The status of `expression`, evaluated with `builder` locked. */
#define WITH_BUILDER(sink, expression)                                                             \
    __extension__({                                                                                \
        rt_port *port_ = port_of(sink);                                                            \
        pthread_mutex_lock(&port_->mutex);                                                         \
        rt_builder *builder = port_->recorder ? &port_->recorder->builder : NULL;                  \
        infiniStatus_t status_ =                                                                   \
            builder ? (expression)                                                                 \
                    : rt_fail(INFINI_STATUS_INVALID_STATE, "another thread ended the recording");  \
        pthread_mutex_unlock(&port_->mutex);                                                       \
        status_;                                                                                   \
    })

/* In check mode a recording stream starts idle, so any work on it got there behind our back. */
static infiniStatus_t check_idle(rt_stream *stream, const char *before) {
    bool idle = true;
    if (RT_UNLIKELY(rt_settings.check) && !rt_is_cpu(stream->device) &&
        stream->device->ops.stream_query) {
        RT_TRY(RT_CALL(stream->device, stream_query, stream->native, &idle));
    }
    if (!idle) {
        RT_TRY(rt_stream_drain(stream));
        return rt_fail_on(
            stream->device, INFINI_STATUS_CHECK_FAILED,
            "work was enqueued on the recording stream directly, before \"%s\"; it ran "
            "at once, and is not recorded",
            before);
    }
    return RT_OK;
}

static infiniStatus_t submit(rt_sink *sink, rt_stream *stream, const rt_work *work) {
    RT_TRY(check_idle(stream, work->op->name));
    RT_TRY(rt_require_pinned(work));
    return WITH_BUILDER(sink, rt_builder_add(builder, work));
}

static void hold(rt_sink *sink, rt_cleanup *cleanup, rt_allocation *freed) {
    if (WITH_BUILDER(sink, (rt_holdings_hold(builder->program->holdings, cleanup, freed), RT_OK)) !=
        RT_OK) {
        rt_cleanup_after_stream(port_of(sink)->stream, cleanup);
    }
}

static infiniStatus_t begin_temp(rt_sink *sink, size_t size, void **ptr) {
    return WITH_BUILDER(sink, rt_placeholder_add(builder->program, size, ptr));
}

static infiniStatus_t mark_ended(rt_program *program, void *ptr) {
    rt_temp *temp = rt_placeholder_find(program, (uintptr_t)ptr);
    RT_REQUIRE(temp && temp->placeholder == (uintptr_t)ptr && !temp->ended, INFINI_STATUS_BAD_PARAM,
               "%p is not the start of a live temporary of this recording", ptr);
    temp->ended = true;
    return RT_OK;
}

static infiniStatus_t end_temp(rt_sink *sink, void *ptr) {
    return WITH_BUILDER(sink, mark_ended(builder->program, ptr));
}

static infiniStatus_t refuse_event(rt_sink *sink, rt_stream *stream, rt_event *event) {
    (void)sink;
    (void)event;
    return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                      "the stream is recording, and events cannot be recorded: declared buffers "
                      "give the order");
}

static infiniStatus_t refuse_call(rt_sink *sink, const char *call) {
    (void)call;
    return rt_fail_on(port_of(sink)->stream->device, INFINI_STATUS_INVALID_STATE,
                      "the stream is recording, so its work has not run");
}

static infinirtCaptureStatus_t status_of(rt_sink *sink) {
    (void)sink;
    return INFINIRT_CAPTURE_RECORDING;
}

static void abandon(rt_sink *sink) {
    rt_recorder *recorder = exchange(port_of(sink), NULL);
    if (recorder) {
        discard(recorder);
    }
}

const rt_sink_ops rt_recording_sink_ops = {.submit = submit,
                                           .hold = hold,
                                           .begin_temp = begin_temp,
                                           .end_temp = end_temp,
                                           .record_event = refuse_event,
                                           .wait_event = refuse_event,
                                           .interrupt = refuse_call,
                                           .status = status_of,
                                           .abandon = abandon};

static infiniStatus_t begin(infinirtStream_t handle) {
    rt_stream *stream = NULL;
    rt_port *port = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    RT_TRY(rt_require_recordable(stream));
    RT_TRY(rt_port_of(stream, &port));
    if (rt_settings.check && !rt_is_cpu(stream->device)) {
        RT_TRY(rt_stream_drain(stream));
    }
    rt_cleanup_poll(stream->device, true);
    rt_recorder *recorder = malloc(sizeof *recorder);
    if (!recorder || rt_builder_begin(&recorder->builder, stream->device) != RT_OK) {
        free(recorder);
        return rt_fail_no_memory();
    }
    recorder->port = port;
    if (exchange(port, recorder) != recorder) {
        discard(recorder);
        return rt_fail(INFINI_STATUS_INVALID_STATE, "another thread began on the stream first");
    }
    return RT_OK;
}

infiniStatus_t infinirtRecordBegin(infinirtStream_t stream) { RT_ENTRY(begin(stream)); }

static infiniStatus_t take_recorder(infinirtStream_t handle, rt_recorder **recorder) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_port *port = atomic_load(&stream->port);
    if (!port || !(*recorder = exchange(port, NULL))) {
        return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                          "the stream is not recording");
    }
    return RT_OK;
}

static infiniStatus_t abort_recording(infinirtStream_t stream) {
    rt_recorder *recorder = NULL;
    RT_TRY(take_recorder(stream, &recorder));
    discard(recorder);
    return RT_OK;
}

infiniStatus_t infinirtRecordAbort(infinirtStream_t stream) { RT_ENTRY(abort_recording(stream)); }

infiniStatus_t rt_recorder_end(infinirtStream_t stream, rt_program **program) {
    rt_recorder *recorder = NULL;
    RT_TRY(take_recorder(stream, &recorder));
    rt_port *port = recorder->port;
    infiniStatus_t status = check_idle(port->stream, "the end");
    if (status != RT_OK) {
        discard(recorder);
        return status;
    }
    *program = recorder->builder.program;
    status = rt_builder_seal(&recorder->builder);
    free(recorder);
    if (status == RT_OK && (*program)->temp_bytes &&
        !((*program)->arena = rt_port_join_arena(port, (*program)->temp_bytes))) {
        status = rt_fail_no_memory();
    }
    if (status != RT_OK) {
        rt_release(*program);
    }
    return status;
}
