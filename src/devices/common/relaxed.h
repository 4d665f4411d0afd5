/* Calls that must not disturb a capture on any thread. */
#ifndef DEVICES_RELAXED_H
#define DEVICES_RELAXED_H

#include "symbols.h"

/* The value of `expression`, evaluated with this thread's capture mode relaxed. `exchange` is the
 * vendor's function that swaps the mode, or NULL. All vendors number the modes as we do. */
#define WITH_RELAXED_CAPTURE(exchange, expression)                                                 \
    __extension__({                                                                                \
        int mode_ = INFINIRT_STREAM_CAPTURE_MODE_RELAXED;                                          \
        bool exchanged_ = (exchange) && (exchange)(&mode_) == 0;                                   \
        __auto_type result_ = (expression);                                                        \
        if (exchanged_) {                                                                          \
            (exchange)(&mode_);                                                                    \
        }                                                                                          \
        result_;                                                                                   \
    })

/* CALL, relaxed. The plugin defines RELAXED(expression) with the macro above. */
#define CALL_RELAXED(name, ...) vendor_check(#name, RELAXED(api.name(__VA_ARGS__)))

#endif
