/* Check mode's tests of one operation against what it declared. */
#ifndef RT_CHECK_H
#define RT_CHECK_H

#include "work/operation.h"

/* Refuses a declared range that runs past its allocation, or lies in freed memory. */
infiniStatus_t rt_check_ranges(const rt_work *work);

/* rt_op_call, which fails if the operation changes a buffer that it declared read-only. On a GPU it
 * waits for the stream, unless that is being captured. `pointers` says where `buffers` are now. */
infiniStatus_t rt_op_call_checked(const char *name, infinirtOpFn_t run,
                                  const infinirtBuffer_t *buffers, size_t count,
                                  void *const *pointers, const void *args);

/* Notes that the work just put on the stream uses this memory, for its free to be checked against.
 */
void rt_check_note_use(rt_stream *stream, const void *ptr);

/* Copies between a declared range and the host, once the stream's work has ended. */
infiniStatus_t rt_check_read(rt_stream *stream, void *host, const void *declared, size_t size);
infiniStatus_t rt_check_write(rt_stream *stream, void *declared, const void *host, size_t size);

/* Mixes a declared range into `*digest`, once the stream's work has ended. */
infiniStatus_t rt_check_digest(rt_stream *stream, const void *declared, size_t size,
                               uint64_t *digest);

#endif
