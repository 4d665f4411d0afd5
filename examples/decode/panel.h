/* How a matrix of weights is laid out: [column % STREAMS][row / PANEL][column / STREAMS][row %
 * PANEL].
 *
 * Rows are grouped into panels, and a panel's line k holds element k of each of its rows, so one
 * vector instruction serves several rows. The lines are dealt out over the matrix's four quarters,
 * because a core reads four streams from memory faster than it reads one. */
#ifndef DECODE_PANEL_H
#define DECODE_PANEL_H

#include <stddef.h>

/* Weights keep the type that they were stored in. Everything else is F32. */
typedef enum { F32, F16, BF16, DTYPE_COUNT } dtype;

enum { PANEL = 16, STREAMS = 4 };

#define ELEMENT_BYTES(type) ((size_t)((type) == F32 ? 4 : 2))
#define PIECES(count, size) (((count) + (size)-1) / (size))
/* The elements of a matrix's first `rows` rows in one stream, padding included. */
#define STREAM_ELEMENTS(rows, width)                                                               \
    (PIECES((size_t)(rows), PANEL) * PIECES(width, STREAMS) * PANEL)

/* Where a row stands in a line. With 16-bit types, word i holds row i in its low half and row
 * i + 8 in its high half, so that a shift and a mask take the line apart in order. */
static inline size_t place_in_line(dtype type, size_t row) {
    return type == F32 ? row % PANEL : row % (PANEL / 2) * 2 + row % PANEL / (PANEL / 2);
}

#endif
