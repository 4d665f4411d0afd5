/* The file that a trace goes to. Whoever holds its lock owns it; any other process, or copy of this
 * library, that is given the same path takes a name with its process id in it. */
#ifndef RT_TRACE_FILE_H
#define RT_TRACE_FILE_H

#include <stdio.h>

#include <infini/rt/types.h>

/* Claims the file and leaves an empty trace in it. */
infiniStatus_t rt_trace_file_claim(const char *path);
/* Hands over the file, emptied, for the caller to close. A forked child claims its own here. */
infiniStatus_t rt_trace_file_take(FILE **file);

#endif
