/* A program or library, of which each part is read when it is first asked for. Addresses are the
 * file's own, as its symbols have them. What is lent is good until the next call. One thread. */
#ifndef DSTOP_CAPTURE_SYMBOLS_OBJECT_FILE_H
#define DSTOP_CAPTURE_SYMBOLS_OBJECT_FILE_H

#include "capture/symbols/frame_rules.h"
#include "capture/symbols/source_lines.h"

/* In rising order. */
enum object_detail {
    OBJECT_UNREAD,
    OBJECT_EXPORTS, /* it was stripped */
    OBJECT_SYMBOLS,
    OBJECT_LINES,
};

struct object_file;

/* Takes the descriptor. Those of one file share one object. NULL unless it is this machine's ELF.
 */
struct object_file *object_file_open(int fd);
/* Takes bytes from malloc, which hold as much of a file as a process had mapped. */
struct object_file *object_file_of_image(void *bytes, size_t size_bytes);
/* Takes NULL. */
void object_file_close(struct object_file *file);
/* False once the file has been written to. It then answers nothing. */
bool object_file_is_intact(struct object_file *file);

/* The name of a file that holds its debug information, while that has not been offered; or NULL. */
const char *object_file_debug_link(struct object_file *file);
/* Takes a descriptor or -1, and uses the file if it is of the same build. */
void object_file_offer_debug(struct object_file *file, int fd);

/* What to add to the offset of code in the file to get its address; false if these hold none. */
bool object_file_shift(struct object_file *file, uint64_t offset, uint64_t size_bytes,
                       uint64_t *shift);
/* NULL unless the file has all of these bytes. */
const uint8_t *object_file_bytes(struct object_file *file, uint64_t address, size_t size_bytes);
/* Where the function that holds the address starts, and the next one; it needs no symbols. */
bool object_file_extent(struct object_file *file, uint64_t address, uint64_t *from, uint64_t *to);
/* Whether the address is among a program's first few instructions, which nothing has called. */
bool object_file_is_entry(struct object_file *file, uint64_t address);
/* NULL where it has none. */
const struct frame_rules *object_file_rules(struct object_file *file, uint64_t address);
/* As source_lines_find, but with the symbol's name, and always at least one. */
size_t object_file_places(struct object_file *file, uint64_t address,
                          struct source_place places[SOURCE_LINES_MOST_PLACES]);
enum object_detail object_file_detail(struct object_file *file);

#endif
