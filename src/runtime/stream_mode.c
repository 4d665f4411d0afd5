/* Whether a vendor's stream is being captured, and keeping other threads out while we capture it.
 */
#include "runtime/stream.h"

infiniStatus_t rt_stream_ask_mode(rt_stream *stream, rt_mode *mode) {
    infinirtCaptureStatus_t capture = INFINIRT_CAPTURE_NONE;
    rt_device *device = stream->device;
    bool answered = stream->vendor_id &&
                    device->ops.capture_status(device->self, stream->native, &capture) == RT_OK;
    infiniStatus_t status =
        answered ? RT_OK : RT_CALL(device, capture_status, stream->native, &capture);
    bool captured =
        status == RT_OK ? capture != INFINIRT_CAPTURE_NONE : status != INFINI_STATUS_DEVICE_LOST;
    *mode = captured ? RT_CAPTURED_BY_ANOTHER : RT_RUNNING;
    return status;
}

/* Each frame on a vendor's stream has entered it once. */
static unsigned own_uses(const rt_stream *stream) {
    unsigned count = 0;
    for (const rt_frame *frame = rt_thread.frame; frame; frame = frame->outer) {
        count += frame->stream == stream;
    }
    return count;
}

bool rt_stream_await_reopening(rt_stream *stream) {
    unsigned users = stream->users;
    if (users < RT_STREAM_CLOSED || rt_thread.guard_depth || stream->closer == &rt_thread ||
        own_uses(stream)) {
        return false;
    }
    for (; users >= RT_STREAM_CLOSED; users = stream->users) {
        rt_futex_wait(&stream->users, users, 0);
    }
    return true;
}

infiniStatus_t rt_stream_enter_closed(rt_stream *stream) {
    /* An operation that is running on the stream goes on, since the closing waits for it. */
    while (stream->closer != &rt_thread && !(own_uses(stream) && !rt_thread.guard_depth)) {
        stream->users--;
        if (stream->refuses) {
            return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                              "another thread is preparing a recording on the stream");
        }
        if (rt_thread.guard_depth) {
            return rt_fail_on(
                stream->device, INFINI_STATUS_INVALID_STATE,
                "a prepare is under way, and using this stream would break its capture");
        }
        rt_stream_await_reopening(stream);
        if (atomic_fetch_add(&stream->users, 1) < RT_STREAM_CLOSED) {
            break;
        }
    }
    return RT_OK;
}

/* Another library's stream may be a blocking one. */
static bool may_be_blocking(const rt_stream *stream) {
    return !(stream->flags & INFINIRT_STREAM_NON_BLOCKING);
}

static bool close_one(rt_stream *stream, const atomic_uint *give_up) {
    const unsigned own = own_uses(stream);
    stream->users += RT_STREAM_CLOSED;
    for (unsigned round = 0; stream->users % RT_STREAM_CLOSED > own; round++) {
        if (give_up && *give_up > 1 && round > 16) {
            return false;
        }
        rt_back_off(round);
    }
    return true;
}

static void reopen_one(rt_stream *stream) {
    stream->users -= RT_STREAM_CLOSED;
    rt_futex_wake(&stream->users);
}

infiniStatus_t rt_stream_close(rt_stream *stream, const atomic_uint *give_up) {
    const void *none = NULL;
    if (!atomic_compare_exchange_strong(&stream->closer, &none, &rt_thread)) {
        return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                          "a recording is already being prepared on the stream");
    }
    stream->refuses = !give_up;
    /* The stream goes first, because an operation that is running on it may use the other. */
    bool closed = close_one(stream, give_up);
    if (may_be_blocking(stream)) {
        closed &= close_one(stream->device->default_stream, give_up);
        closed &= close_one(stream->device->legacy_stream, give_up);
    }
    if (!closed) {
        rt_stream_reopen(stream);
        return rt_fail_on(stream->device, INFINI_STATUS_INVALID_STATE,
                          "another thread is using the stream");
    }
    return RT_OK;
}

void rt_stream_reopen(rt_stream *stream) {
    if (may_be_blocking(stream)) {
        reopen_one(stream->device->default_stream);
        reopen_one(stream->device->legacy_stream);
    }
    stream->refuses = false;
    stream->closer = NULL;
    reopen_one(stream);
}
