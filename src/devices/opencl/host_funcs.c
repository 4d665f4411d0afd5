/* Host functions: a marker says when one is due, and the queue waits behind a user event until it
 * has run. A driver's callbacks must return promptly, so a thread of ours makes the calls. */
#include <signal.h>
#include <stdlib.h>

#include "opencl.h"

typedef struct host_func {
    void (*fn)(void *user);
    void *user;
    cl_event finished;
    int state; /* of the commands before it */
    struct host_func_thread *thread;
    struct host_func *next;
} host_func;

typedef struct host_func_thread {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    host_func *due, **tail;
} host_func_thread;

static void finish(host_func *call) {
    api.clSetUserEventStatus(call->finished, call->state);
    api.clReleaseEvent(call->finished);
    free(call);
}

static void *serve(void *context) {
    host_func_thread *thread = context;
    for (;;) {
        pthread_mutex_lock(&thread->lock);
        while (!thread->due) {
            pthread_cond_wait(&thread->wake, &thread->lock);
        }
        host_func *call = thread->due;
        thread->due = call->next;
        if (!thread->due) {
            thread->tail = &thread->due;
        }
        pthread_mutex_unlock(&thread->lock);
        if (call->state == CL_COMPLETE) {
            call->fn(call->user);
        }
        finish(call);
    }
    return NULL;
}

static void become_due(cl_event marker UNUSED, int state, void *context) {
    host_func *call = context;
    host_func_thread *thread = call->thread;
    pthread_mutex_lock(&thread->lock);
    call->state = state;
    *thread->tail = call;
    thread->tail = &call->next;
    pthread_cond_signal(&thread->wake);
    pthread_mutex_unlock(&thread->lock);
}

static infiniStatus_t start_thread(opencl_device *device) {
    host_func_thread *thread = malloc(sizeof *thread);
    if (!thread) {
        return plugin_out_of_memory();
    }
    *thread =
        (host_func_thread){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, &thread->due};
    /* The program's signals are not for this thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t id;
    int error = pthread_create(&id, NULL, serve, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        free(thread);
        return plugin_fail(INFINI_STATUS_OUT_OF_MEMORY, "cannot start a thread for host functions");
    }
    pthread_detach(id);
    device->host_funcs = thread;
    return PLUGIN_OK;
}

/* The callback is set last, because `call` is no longer ours after that. */
static infiniStatus_t fence(submission *work, host_func *call) {
    cl_event marker;
    TRY(CALL(clEnqueueMarkerWithWaitList, work->queue, 0, NULL, &marker));
    infiniStatus_t status =
        CALL(clEnqueueBarrierWithWaitList, work->queue, 1, &call->finished, &work->done);
    if (status == PLUGIN_OK) {
        status = CALL(clSetEventCallback, marker, CL_COMPLETE, become_due, call);
    }
    api.clReleaseEvent(marker);
    return status;
}

static infiniStatus_t enqueue(submission *work, void (*fn)(void *), void *user) {
    opencl_device *device = work->device;
    TRY(device->host_funcs ? PLUGIN_OK : start_thread(device));
    host_func *call = malloc(sizeof *call);
    if (!call) {
        return plugin_out_of_memory();
    }
    int code = 0;
    cl_event finished = api.clCreateUserEvent(device->context, &code);
    if (code != 0) {
        free(call);
        return vendor_check("clCreateUserEvent", code);
    }
    *call = (host_func){fn, user, finished, CL_COMPLETE, device->host_funcs, NULL};
    infiniStatus_t status = fence(work, call);
    if (status != PLUGIN_OK) {
        finish(call);
    }
    return status;
}

infiniStatus_t opencl_launch_host_func(void *device, void *stream, void (*fn)(void *), void *user) {
    submission work;
    infiniStatus_t status = submission_begin(&work, device, stream);
    return submission_end(&work, status == PLUGIN_OK ? enqueue(&work, fn, user) : status, NULL);
}
