/* A recording: a program that can be replaced, with its variants and the order of its replays. */
#ifndef RT_RECORDING_H
#define RT_RECORDING_H

#include "graph/replay/variant.h"

enum { RT_BOUND_VARIANTS = 8 };

/* `mutex` guards all but `device`. */
typedef struct {
    rt_object object;
    rt_device *device;
    pthread_mutex_t mutex;
    /* The one with no bindings, then the others, the most recently replayed first. */
    rt_variant *variants[1 + RT_BOUND_VARIANTS];
    rt_turn turn;
    bool fence_is_awaited; /* by a cleanup, which recording it again would keep waiting */
    rt_native *spares;     /* executables of replaced programs, for the next prepare to update */
    rt_cleanup *retired;   /* handed over at the next unlock */
} rt_recording;

/* A recording that this thread has locked, or is running. Locking it again would never return. */
typedef struct rt_replay_frame {
    const rt_recording *recording;
    rt_arena *arena;
    const struct rt_replay_frame *outer;
} rt_replay_frame;

static inline rt_program *rt_recording_program(const rt_recording *recording) {
    return recording->variants[0]->program;
}

/* Retains the program. */
infiniStatus_t rt_recording_create(rt_program *program, rt_recording **recording);

/* With `and_arena`, locks the program's arena too. `frame` must outlive the unlock. */
infiniStatus_t rt_recording_lock(rt_recording *recording, bool and_arena, rt_replay_frame *frame);
void rt_recording_unlock(rt_recording *recording, const rt_replay_frame *frame);

/* The status of `expression`, evaluated with the recording locked. */
#define RT_WHILE_LOCKED(recording, and_arena, expression)                                          \
    __extension__({                                                                                \
        rt_replay_frame frame_;                                                                    \
        infiniStatus_t locked_ = rt_recording_lock(recording, and_arena, &frame_);                 \
        if (locked_ == RT_OK) {                                                                    \
            locked_ = (expression);                                                                \
            rt_recording_unlock(recording, &frame_);                                               \
        }                                                                                          \
        locked_;                                                                                   \
    })

/* The same, for a user's handle, which the expression knows as `found`. */
#define RT_WITH_RECORDING(handle, and_arena, expression)                                           \
    RT_WITH_HANDLE(rt_recording, found, handle, RT_HANDLE_RECORDING,                               \
                   RT_WHILE_LOCKED(found, and_arena, expression))

/* Runs the cleanup once the replays submitted so far have ended. The recording is locked. */
void rt_recording_retire(rt_recording *recording, rt_cleanup *cleanup);

/* rt_variant_resolve, unless it has been done. The recording is locked. */
infiniStatus_t rt_recording_resolve(rt_recording *recording, rt_variant *variant, char *temp_base);

/* Refuses a stream that a replay or a prepare of something of `device` cannot use now. */
infiniStatus_t rt_require_replayable(rt_stream *stream, const rt_device *device, const char *call);

/* The same for a capture that another library began. */
infiniStatus_t rt_require_uncaptured(rt_stream *stream);

/* The recording and its arena are locked. */
infiniStatus_t rt_replay(rt_recording *recording, const infinirtBinding_t *bindings, size_t count,
                         infinirtStream_t handle, const char *call);

#endif
