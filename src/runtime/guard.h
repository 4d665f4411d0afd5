/* The capture guard keeps calls that would break a vendor's capture (a device-wide wait, a free, a
 * blocking copy) apart from the captures that this library began. Each device has one, unless its
 * vendor's devices break each other's captures: those share one. The CPU has none.
 *
 * An internal capture is one that ends within the call that began it, such as a prepare. */
#ifndef RT_GUARD_H
#define RT_GUARD_H

#include "runtime/device.h"

/* Part of opening a vendor's device. `sibling` is an open device of that vendor, or NULL. */
infiniStatus_t rt_guard_attach(rt_device *device, const rt_device *sibling);
/* Whether other open devices use the same guard. */
bool rt_guard_is_shared(const rt_device *device);

/* True if no capture is under way; none then begins until rt_guard_leave. May be nested. */
bool rt_guard_try_enter(rt_device *device);
/* The same, but it first waits out the internal captures of other threads. */
bool rt_guard_enter(rt_device *device);
void rt_guard_leave(rt_device *device);

/* Whether a capture is under way just now. */
bool rt_guard_is_capturing(const rt_device *device);

/* Waits for the calls that are inside the guard to leave. */
void rt_guard_begin_capture(rt_device *device, bool internal);
void rt_guard_end_capture(rt_device *device, bool internal);

#endif
