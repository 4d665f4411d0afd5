#include "graph/record/recorder.h"

#include "base/fork.h"
#include "base/settings.h"
#include "graph/record/builder.h"
#include "runtime/entry.h"
#include "runtime/wait.h"
#include "work/transfer.h"

typedef struct rt_recorder {
    rt_builder builder;
    rt_stream *stream;
    struct rt_recorder *next;
} rt_recorder;

static const rt_sink recording_sink;

/* Not held across fork: the child drops the list. */
static pthread_mutex_t recorders_mutex = PTHREAD_MUTEX_INITIALIZER;
static rt_recorder *recorders;

RT_IN_FORKED_CHILD(forget_inherited_recorders) {
    pthread_mutex_init(&recorders_mutex, NULL);
    recorders = NULL;
    rt_recorded_writes = NULL;
}

static infiniStatus_t refuse_written_range(const void *ptr, size_t size) {
    infiniStatus_t status = RT_OK;
    pthread_mutex_lock(&recorders_mutex);
    for (rt_recorder *recorder = recorders; recorder && status == RT_OK;
         recorder = recorder->next) {
        rt_spin_lock(&recorder->stream->sink_lock);
        status = rt_builder_require_unwritten(&recorder->builder, ptr, size);
        rt_spin_unlock(&recorder->stream->sink_lock);
    }
    pthread_mutex_unlock(&recorders_mutex);
    return status;
}

static rt_recorder *recorder_of(rt_stream *stream) {
    return RT_PEEK(stream->sink) == &recording_sink ? stream->sink_state : NULL;
}

/* Installs `recorder`, or with NULL takes the present one out. Returns the one that was there. */
static rt_recorder *exchange(rt_stream *stream, rt_recorder *recorder) {
    pthread_mutex_lock(&recorders_mutex);
    rt_spin_lock(&stream->sink_lock);
    rt_recorder *present = recorder_of(stream);
    if (recorder && !stream->sink) {
        recorder->next = recorders;
        stream->sink_state = present = recorders = recorder;
        stream->sink = &recording_sink;
    } else if (!recorder && present) {
        rt_recorder **link = &recorders;
        while (*link != present) {
            link = &(*link)->next;
        }
        *link = present->next;
        stream->sink = NULL;
    }
    rt_spin_unlock(&stream->sink_lock);
    rt_recorded_writes = recorders ? refuse_written_range : NULL;
    pthread_mutex_unlock(&recorders_mutex);
    if (!recorder && rt_thread.null_stream == stream) {
        rt_thread.null_stream = NULL;
    }
    return present;
}

static rt_program *finish(rt_recorder *recorder) {
    rt_program *program = rt_builder_end(&recorder->builder);
    free(recorder);
    return program;
}

/* The status of `expression`, evaluated with the stream's `builder` locked. */
#define WITH_BUILDER(stream, expression)                                                           \
    __extension__({                                                                                \
        rt_spin_lock(&(stream)->sink_lock);                                                        \
        rt_builder *builder = (rt_builder *)recorder_of(stream);                                   \
        infiniStatus_t status_ =                                                                   \
            builder ? (expression)                                                                 \
                    : rt_fail(INFINI_STATUS_INVALID_STATE, "another thread ended the recording");  \
        rt_spin_unlock(&(stream)->sink_lock);                                                      \
        status_;                                                                                   \
    })

/* In check mode a recording stream starts idle, so any work on it got there behind our back. */
static infiniStatus_t check_idle(rt_stream *stream, const char *before) {
    bool idle = true;
    if (RT_UNLIKELY(rt_settings.check) && stream->kind == RT_STREAM_VENDOR &&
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

static infiniStatus_t submit(rt_stream *stream, const rt_work *work) {
    RT_TRY(check_idle(stream, work->op->name));
    RT_TRY(work->sides ? rt_require_pinned(work) : RT_OK);
    return WITH_BUILDER(stream, rt_builder_add(builder, work));
}

static infiniStatus_t build(rt_stream *stream, infiniStatus_t (*fn)(rt_builder *, const void *),
                            const void *context) {
    return WITH_BUILDER(stream, fn(builder, context));
}

static infiniStatus_t hold(rt_stream *stream, rt_deferred *deferred, rt_allocation *freed) {
    return WITH_BUILDER(stream,
                        (rt_resources_hold(builder->program->resources, deferred, freed), RT_OK));
}

static infiniStatus_t begin_temp(rt_stream *stream, size_t size, void **ptr) {
    return WITH_BUILDER(stream, rt_builder_begin_temp(builder, size, ptr));
}

static infiniStatus_t end_temp(rt_stream *stream, void *ptr) {
    return WITH_BUILDER(stream, rt_builder_end_temp(builder, ptr));
}

static infiniStatus_t refuse_event(rt_stream *stream, rt_event *event) {
    (void)event;
    return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                      "the stream is recording, and events cannot be recorded: declared buffers "
                      "give the order");
}

static infiniStatus_t refuse(rt_stream *stream, const char *call) {
    (void)call;
    return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                      "the stream is recording, so its work has not run");
}

static void abandon(rt_stream *stream) {
    rt_recorder *recorder = exchange(stream, NULL);
    if (recorder) {
        rt_release(finish(recorder));
    }
}

static const rt_sink recording_sink = {.mode = RT_RECORDING,
                                       .submit = submit,
                                       .hold = hold,
                                       .build = build,
                                       .begin_temp = begin_temp,
                                       .end_temp = end_temp,
                                       .record_event = refuse_event,
                                       .wait_event = refuse_event,
                                       .refuse = refuse,
                                       .abandon = abandon};

infiniStatus_t rt_require_recordable(rt_stream *stream) {
    rt_mode mode = RT_RUNNING;
    const char *problem = NULL;
    if (stream->kind == RT_STREAM_VENDOR && (uintptr_t)stream->native <= RT_PER_THREAD_STREAM) {
        problem = "a default stream is shared with other libraries; create a stream";
    } else if (stream == &rt_inner_stream) {
        problem = "the stream is running the operation that made this call";
    } else {
        RT_TRY(RT_ON_DEVICE(stream->device, rt_stream_mode(stream, &mode)));
        problem = mode == RT_RECORDING ? "the stream is recording" : "the stream is being captured";
        if (mode == RT_RUNNING) {
            return RT_OK;
        }
    }
    return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE, "%s", problem);
}

static infiniStatus_t install(rt_stream *stream) {
    RT_TRY(rt_require_recordable(stream));
    rt_recorder *recorder = malloc(sizeof *recorder);
    if (!recorder || rt_builder_begin(&recorder->builder, stream) != RT_OK) {
        free(recorder);
        return rt_fail_no_memory();
    }
    recorder->stream = stream;
    if (exchange(stream, recorder) != recorder) {
        rt_release(finish(recorder));
        return rt_fail(INFINI_STATUS_INVALID_STATE, "another thread began on the stream first");
    }
    if (!rt_settings.check || stream->kind != RT_STREAM_VENDOR) {
        return RT_OK;
    }
    /* From here the timeline records no fence. The lock waits for one that is being recorded. */
    pthread_mutex_lock(&stream->timeline.fence_lock);
    pthread_mutex_unlock(&stream->timeline.fence_lock);
    infiniStatus_t status = rt_stream_drain(stream);
    if (status != RT_OK) {
        abandon(stream);
    }
    return status;
}

static infiniStatus_t begin(infinirtStream_t handle) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    rt_deferred_poll(stream->device, RT_USER_RELEASE);
    if (stream == rt_cpu.default_stream) {
        RT_TRY(rt_stream_own_null(&stream));
        RT_TRY(install(stream));
        rt_thread.null_stream = stream;
        return RT_OK;
    }
    return RT_IN_STREAM(stream, install(stream));
}

infiniStatus_t infinirtRecordBegin(infinirtStream_t stream) { RT_ENTRY(begin(stream)); }

static infiniStatus_t fail_not_recording(const rt_stream *stream) {
    return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE, "the stream is not recording");
}

static infiniStatus_t set_temp_limit(infinirtStream_t handle, size_t bytes) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    RT_REQUIRE(bytes, INFINI_STATUS_BAD_PARAM, "the limit is 0 bytes");
    return rt_stream_sink(stream) == &recording_sink
               ? WITH_BUILDER(stream, (builder->program->temp_limit = bytes, RT_OK))
               : fail_not_recording(stream);
}

infiniStatus_t infinirtRecordSetTempLimit(infinirtStream_t stream, size_t bytes) {
    RT_ENTRY(set_temp_limit(stream, bytes));
}

static infiniStatus_t take_program(infinirtStream_t handle, rt_program **program) {
    rt_stream *stream = NULL;
    RT_TRY(rt_stream_find(handle, &stream));
    bool was_recording = rt_stream_sink(stream) == &recording_sink;
    infiniStatus_t status = was_recording ? check_idle(stream, "the end") : RT_OK;
    rt_recorder *recorder = exchange(stream, NULL);
    *program = recorder ? finish(recorder) : NULL;
    return recorder ? status : fail_not_recording(stream);
}

static void discard(rt_program *program) {
    rt_device *device = program->device;
    rt_release(program);
    rt_deferred_poll(device, RT_USER_RELEASE);
}

static infiniStatus_t abort_recording(infinirtStream_t stream) {
    rt_program *program = NULL;
    infiniStatus_t status = take_program(stream, &program);
    if (program) {
        discard(program);
    }
    return program ? RT_OK : status;
}

infiniStatus_t infinirtRecordAbort(infinirtStream_t stream) { RT_ENTRY(abort_recording(stream)); }

infiniStatus_t rt_recorder_end(infinirtStream_t stream, rt_program **program) {
    *program = NULL;
    infiniStatus_t status = take_program(stream, program);
    if (status != RT_OK && *program) {
        discard(*program);
    }
    return status;
}
