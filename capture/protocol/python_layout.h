/* Where one version of CPython keeps a thread's frames, their code and its text: offsets in bytes,
 * for 64-bit release builds with a GIL. dstop fills it in (capture/python/python_versions.c), and
 * both its sampler and the agent walk by it. Its size is fixed: new fields take from `unused`. */
#ifndef DSTOP_CAPTURE_PROTOCOL_PYTHON_LAYOUT_H
#define DSTOP_CAPTURE_PROTOCOL_PYTHON_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

/* The same in every version. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_SIZE = 16, /* int64_t: of bytes and tuples; a string's length in characters */
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_STATE = 32, /* its first byte holds these: */
    PYTHON_STRING_KIND_SHIFT = 2,
    PYTHON_STRING_KIND_MASK = 7, /* after the shift: 1, 2 or 4 bytes a character */
    PYTHON_STRING_COMPACT = 32,  /* the characters follow the header; code's strings all do */
    PYTHON_STRING_ASCII = 64,
    PYTHON_CODE_TAG_BITS = 3, /* to be cleared in a frame's pointer to its code */
    PYTHON_OWNER_GENERATOR = 1,
    PYTHON_OWNER_ENTRY = 3 /* from here up it is the interpreter's own frame: skip it unread */
};

enum python_instruction {
    PYTHON_INSTRUCTION_BYTES = 0,   /* an int32_t offset; -1 before the first */
    PYTHON_INSTRUCTION_UNITS = 1,   /* likewise, in units of two bytes */
    PYTHON_INSTRUCTION_POINTER = 2, /* an address at or after the code's `code_instructions` */
};

struct python_layout {
    uint16_t minor; /* 8 for 3.8; 0 where there is no Python to read */

    /* PyThreadState: a pointer to the innermost frame or, with `has_cframe`, to a _PyCFrame that
     * has that pointer at `cframe_frame`. Either may be NULL. */
    uint16_t thread_frame, has_cframe, cframe_frame;

    uint16_t frame_previous, frame_code, frame_instruction;
    uint16_t instruction_form; /* enum python_instruction */
    uint16_t frame_owner;      /* one byte; 0 where frames have no owner */

    uint16_t code_name, code_filename; /* strings */
    uint16_t code_qualified_name;      /* a string; 0 where there is none */
    uint16_t code_first_line;          /* int32_t */
    uint16_t code_line_table;          /* bytes */
    uint16_t code_instructions; /* with PYTHON_INSTRUCTION_POINTER in line, otherwise bytes */
    /* int32_t, in units of two bytes; 0 where there is none. A frame that is not a generator's and
     * stands before this instruction has not begun, and Python's own tracebacks leave it out. */
    uint16_t code_first_traceable;
    /* uint32_t that tells apart the code objects that have had one address; 0 where there is none.
     * Then the addresses of its strings are likely to repeat as well: compare what they hold. */
    uint16_t code_version;

    uint16_t ascii_data, compact_data; /* a string's characters, with and without the ASCII bit */
    uint16_t unused[13];
};

_Static_assert(sizeof(struct python_layout) == 64, "the layout is part of the protocol");

/* A frame's place in its code in bytes, as python_lines_find takes it; negative before the first
 * instruction. `field` is the eight bytes at `frame_instruction`. */
static inline int64_t python_layout_offset(const struct python_layout *layout, uint64_t code,
                                           uint64_t field)
{
    if (layout->instruction_form == PYTHON_INSTRUCTION_POINTER)
        return (int64_t)(field - code - layout->code_instructions);
    return (int64_t)(int32_t)field * (layout->instruction_form == PYTHON_INSTRUCTION_UNITS ? 2 : 1);
}

#endif
