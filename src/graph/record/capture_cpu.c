/* The CPU's stream capture, which builds a program. The order of the calls is one that the streams
 * and events allow, so the program needs no more; the links only show whether all was joined back.
 */
#include "graph/plan/plan.h"
#include "graph/record/capture.h"

static infiniStatus_t add_link(rt_capture *capture, rt_stream *stream, uint32_t other,
                               bool is_work) {
    rt_member *member = NULL;
    RT_TRY(rt_capture_join(capture, stream, &member));
    if (!RT_RESERVE(capture->links, 1)) {
        return rt_fail_no_memory();
    }
    RT_APPEND(capture->links) = (rt_link){{member->newest, other}, is_work, false};
    member->newest = (uint32_t)capture->links.count;
    return RT_OK;
}

typedef infiniStatus_t (*build_fn)(rt_builder *, const void *);

static infiniStatus_t link_and_build(rt_capture *capture, rt_stream *stream, build_fn fn,
                                     const void *context) {
    RT_TRY(add_link(capture, stream, 0, true));
    return fn(&capture->builder, context);
}

static infiniStatus_t build_as(const char *name, rt_stream *stream, build_fn fn,
                               const void *context) {
    return RT_WITH_CAPTURE(stream, name,
                           RT_WHILE_OPEN(capture, link_and_build(capture, stream, fn, context)));
}

static infiniStatus_t build(rt_stream *stream, build_fn fn, const void *context) {
    return build_as("a replay", stream, fn, context);
}

static infiniStatus_t add_work(rt_builder *builder, const void *work) {
    return rt_builder_add(builder, work);
}

static infiniStatus_t submit(rt_stream *stream, const rt_work *work) {
    return build_as(work->op->name, stream, add_work, work);
}

static infiniStatus_t record_event(rt_stream *stream, rt_event *event) {
    rt_recorded_event *noted = NULL;
    return RT_WITH_CAPTURE(stream, "infinirtEventRecord",
                           rt_capture_note_event(capture, stream, event, &noted));
}

static infiniStatus_t wait_inside(rt_recorded_event *recorded, rt_stream *stream, rt_event *event) {
    (void)event;
    return RT_WHILE_OPEN(recorded->capture,
                         add_link(recorded->capture, stream, recorded->link, false));
}

static infiniStatus_t wait_outside(rt_capture *capture, rt_stream *stream, rt_event *event) {
    (void)capture, (void)stream;
    RT_REQUIRE(!event->stream, INFINI_STATUS_INVALID_STATE,
               "a capturing stream cannot wait for an event that was recorded outside the capture");
    return RT_OK;
}

static infiniStatus_t wait_event(rt_stream *stream, rt_event *event) {
    return rt_capture_wait(stream, event, wait_inside, wait_outside);
}

const rt_sink rt_cpu_capture_sink = {.mode = RT_CAPTURED,
                                     .submit = submit,
                                     .hold = rt_capture_hold,
                                     .build = build,
                                     .record_event = record_event,
                                     .wait_event = wait_event,
                                     .refuse = rt_capture_refuse,
                                     .abandon = rt_capture_abandon};

/* Links point backwards, so one pass from the newest finds all that the origin has waited for. */
static infiniStatus_t require_joined(rt_capture *capture) {
    rt_link *links = capture->links.items;
    if (capture->members.items[0].newest) {
        links[capture->members.items[0].newest - 1].is_joined = true;
    }
    for (size_t i = capture->links.count; i--;) {
        RT_REQUIRE(
            links[i].is_joined || !links[i].is_work, INFINI_STATUS_INVALID_STATE,
            "a stream that joined the capture has work that the first stream never waited for");
        for (int j = 0; j < 2 && links[i].is_joined; j++) {
            if (links[i].follows[j]) {
                links[links[i].follows[j] - 1].is_joined = true;
            }
        }
    }
    return RT_OK;
}

infiniStatus_t rt_cpu_capture_seal(rt_capture *capture) {
    bool same_buffers = false;
    RT_TRY(require_joined(capture));
    return rt_program_seal(capture->builder.program, NULL, &same_buffers);
}
