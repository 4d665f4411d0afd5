/* Events. A cl_event stands for one command, so each record replaces it. */
#include <stdlib.h>

#include "opencl.h"

typedef struct {
    opencl_device *device;
    cl_event latest;
} opencl_event;

infiniStatus_t wait_and_release(cl_event event) {
    infiniStatus_t status = CALL(clWaitForEvents, 1, &event);
    api.clReleaseEvent(event);
    return status;
}

infiniStatus_t is_complete(cl_event event, bool *complete) {
    int state;
    TRY(CALL(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    if (state < 0) {
        return plugin_fail(INFINI_STATUS_DEVICE_LOST, "a command ended with OpenCL error %d",
                           state);
    }
    *complete = state == CL_COMPLETE;
    return PLUGIN_OK;
}

void replace_event(cl_event *holder, cl_event event) {
    if (*holder) {
        api.clReleaseEvent(*holder);
    }
    *holder = event;
}

static cl_event retain_latest(opencl_event *event) {
    pthread_mutex_lock(&event->device->lock);
    cl_event latest = event->latest;
    api.clRetainEvent(latest);
    pthread_mutex_unlock(&event->device->lock);
    return latest;
}

infiniStatus_t opencl_event_create(void *device, uint32_t flags UNUSED, void **event) {
    opencl_event *created = malloc(sizeof *created);
    if (!created) {
        return plugin_out_of_memory();
    }
    *created = (opencl_event){device, NULL};
    *event = created;
    return PLUGIN_OK;
}

infiniStatus_t opencl_event_destroy(void *device UNUSED, void *event) {
    replace_event(&((opencl_event *)event)->latest, NULL);
    free(event);
    return PLUGIN_OK;
}

infiniStatus_t opencl_event_record(void *device, void *event, void *stream) {
    opencl_event *self = event;
    cl_event mark = NULL;
    TRY(mark_stream(device, stream, SUBMITS_RECORD, &mark));
    pthread_mutex_lock(&self->device->lock);
    replace_event(&self->latest, mark);
    pthread_mutex_unlock(&self->device->lock);
    return PLUGIN_OK;
}

infiniStatus_t opencl_event_synchronize(void *device UNUSED, void *event) {
    return wait_and_release(retain_latest(event));
}

infiniStatus_t opencl_event_query(void *device UNUSED, void *event, bool *done) {
    cl_event latest = retain_latest(event);
    infiniStatus_t status = is_complete(latest, done);
    api.clReleaseEvent(latest);
    return status;
}

static infiniStatus_t time_of(opencl_event *event, uint64_t *ns) {
    cl_event latest = retain_latest(event);
    infiniStatus_t status =
        CALL(clGetEventProfilingInfo, latest, CL_PROFILING_COMMAND_END, sizeof *ns, ns, NULL);
    api.clReleaseEvent(latest);
    return status;
}

infiniStatus_t opencl_event_elapsed(void *device UNUSED, void *start, void *end, float *ms) {
    uint64_t start_ns, end_ns;
    TRY(time_of(start, &start_ns));
    TRY(time_of(end, &end_ns));
    *ms = (float)((double)(int64_t)(end_ns - start_ns) / 1e6);
    return PLUGIN_OK;
}

infiniStatus_t opencl_stream_wait_event(void *device, void *stream, void *event) {
    opencl_event *self = event;
    if (self->device != device) { /* a queue cannot wait across contexts */
        return opencl_event_synchronize(self->device, event);
    }
    submission work;
    infiniStatus_t status = submission_begin(&work, device, stream);
    if (status == PLUGIN_OK) {
        status = CALL(clEnqueueBarrierWithWaitList, work.queue, 1, &self->latest, &work.done);
    }
    return submission_end(&work, status, NULL);
}
