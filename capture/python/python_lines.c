/* The forms are described in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md.
 */
#include "capture/python/python_lines.h"

#include <stdbool.h>

enum {
    NO_LINE_STEP = -128,  /* in 3.10 */
    ENTRY_BEGINS = 0x80,  /* from 3.11, as are the rest */
    FORM_ONE_LINE = 10,   /* and the next two: it moves on by 0, 1 or 2 lines */
    FORM_NO_COLUMNS = 13, /* this and the next move by a signed number */
    FORM_NO_LINE = 15,
    NUMBER_GOES_ON = 0x40
};

/* Pairs of steps, in bytes and lines, to where each new line begins. */
static int64_t find_by_starts(const uint8_t *table, size_t size_bytes, int64_t line, int64_t offset)
{
    for (size_t at = 0; at + 1 < size_bytes && (offset -= table[at]) >= 0; at += 2)
        line += (int8_t)table[at + 1];
    return line;
}

/* Pairs of a length in bytes and the step to its line. */
static int64_t find_by_ranges(const uint8_t *table, size_t size_bytes, int64_t line, int64_t offset)
{
    for (size_t at = 0; at + 1 < size_bytes; at += 2) {
        bool has_line = (int8_t)table[at + 1] != NO_LINE_STEP;
        line += has_line ? (int8_t)table[at + 1] : 0;
        if ((offset -= table[at]) < 0)
            return has_line ? line : 0;
    }
    return 0;
}

/* Six bits a byte, lowest first, and the sign in the lowest bit. False if it does not end. */
static bool add_signed(const uint8_t *bytes, size_t size_bytes, int64_t *line)
{
    int64_t number = 0;
    for (size_t i = 0; i < size_bytes && i < 6; i++) {
        number |= (int64_t)(bytes[i] & (NUMBER_GOES_ON - 1)) << 6 * i;
        if (!(bytes[i] & NUMBER_GOES_ON)) {
            *line += number & 1 ? -(number >> 1) : number >> 1;
            return true;
        }
    }
    return false;
}

/* Entries whose first byte has a form and a length. Only that byte has its top bit set. */
static int64_t find_by_entries(const uint8_t *table, size_t size_bytes, int64_t line,
                               int64_t offset)
{
    for (size_t at = 0; at < size_bytes; at++) {
        if (!(table[at] & ENTRY_BEGINS))
            continue;
        int form = table[at] >> 3 & 15;
        if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        else if (form >= FORM_NO_COLUMNS && form < FORM_NO_LINE &&
                 !add_signed(table + at + 1, size_bytes - at - 1, &line))
            return 0;
        if ((offset -= (int64_t)((table[at] & 7) + 1) * 2) < 0)
            return form == FORM_NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_lines_find(unsigned minor, const uint8_t *table, size_t size_bytes,
                           int32_t first_line, int64_t offset_bytes)
{
    int64_t line = offset_bytes < 0 ? first_line
                   : minor < 10     ? find_by_starts(table, size_bytes, first_line, offset_bytes)
                   : minor == 10    ? find_by_ranges(table, size_bytes, first_line, offset_bytes)
                                    : find_by_entries(table, size_bytes, first_line, offset_bytes);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
