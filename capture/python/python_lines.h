/* Reads a code object's line table, in each of the three forms that CPython has had. Pure. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_LINES_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_LINES_H

#include <stddef.h>
#include <stdint.h>

/* The line of the instruction at `offset_bytes` (python_layout_offset) in Python 3.`minor`, or 0
 * where the table gives none. Any bytes are safe. A table that was cut short gives 0 past its end,
 * except before 3.10, whose form does not show an end. */
uint32_t python_lines_find(unsigned minor, const uint8_t *table, size_t size_bytes,
                           int32_t first_line, int64_t offset_bytes);

#endif
