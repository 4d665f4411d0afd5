#include "memory/last_use.h"

#include <stdlib.h>

#include "base/fork.h"

typedef struct rt_last_uses {
    rt_stream *stream;
    rt_event *after;
    rt_point point;
    struct rt_last_uses *next;
} last_use;

RT_GLOBAL_MUTEX(uses_mutex);

static void end_all(last_use *use) {
    for (last_use *next = NULL; use; use = next) {
        next = use->next;
        rt_release(use->after);
        free(use);
    }
}

static infiniStatus_t record_new(rt_stream *stream, rt_event **event) {
    RT_TRY(rt_event_create(stream->device, INFINIRT_EVENT_DISABLE_TIMING, event));
    return rt_event_record(*event, stream);
}

/* A use that cannot be noted for want of memory or an event only goes unchecked. */
void rt_note_last_use(rt_stream *stream, const void *ptr) {
    rt_allocation_view view = rt_allocation_find(ptr);
    last_use *use = view.kind == RT_ALLOCATION_DEVICE && stream->kind != RT_STREAM_INLINE &&
                            stream->device->ops.event_query
                        ? calloc(1, sizeof *use)
                        : NULL;
    if (!use || record_new(stream, &use->after) != RT_OK) {
        end_all(use);
        return;
    }
    use->stream = stream;
    use->point = stream->foreign ? (rt_point){0} : rt_timeline_mark(&stream->timeline);
    pthread_mutex_lock(&uses_mutex);
    last_use **link = &view.allocation->last_uses;
    while (*link && (*link)->stream != stream) {
        link = &(*link)->next;
    }
    last_use *replaced = *link;
    *link = use;
    if (replaced) {
        use->next = replaced->next;
        replaced->next = NULL;
    }
    pthread_mutex_unlock(&uses_mutex);
    end_all(replaced);
}

static last_use *exchange_uses(rt_allocation *allocation, last_use *uses) {
    pthread_mutex_lock(&uses_mutex);
    last_use *previous = allocation->last_uses;
    allocation->last_uses = uses;
    pthread_mutex_unlock(&uses_mutex);
    return previous;
}

void rt_forget_last_uses(rt_allocation *allocation) { end_all(exchange_uses(allocation, NULL)); }

static bool is_pending(const last_use *use) {
    bool done = true;
    return rt_event_is_usable(use->after) && rt_event_query(use->after, &done) == RT_OK && !done;
}

static bool is_known_to_precede(const last_use *use, rt_stream *stream) {
    rt_point followed[RT_MOST_FOLLOWED];
    for (size_t i = rt_timeline_followed(&stream->timeline, followed); i--;) {
        if (followed[i].timeline == use->point.timeline &&
            followed[i].number >= use->point.number) {
            return true;
        }
    }
    return use->stream == stream ||
           (rt_inside_queued_work() && use->stream->native == rt_thread.frame->queue);
}

/* The order may come from other events, or from the vendor's own calls, so it is put to the test.
 */
static bool is_pending_after(const last_use *use, rt_stream *stream) {
    rt_event *event = NULL;
    bool waited = record_new(stream, &event) == RT_OK && rt_event_synchronize(event) == RT_OK;
    rt_release(event);
    return waited && is_pending(use);
}

infiniStatus_t rt_check_free_order(rt_allocation *allocation, rt_stream *stream) {
    last_use *uses = exchange_uses(allocation, NULL);
    const last_use *use = uses;
    while (use && (is_known_to_precede(use, stream) || !is_pending_after(use, stream))) {
        use = use->next;
    }
    end_all(exchange_uses(allocation, uses));
    RT_REQUIRE(!use, INFINI_STATUS_CHECK_FAILED,
               "%p is freed while another stream's work still uses it; make this stream wait for "
               "an event that is recorded after that work",
               (void *)rt_allocation_base(allocation));
    return RT_OK;
}
