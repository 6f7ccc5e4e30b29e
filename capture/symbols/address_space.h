/* The code that one process maps, and has lately mapped. It finds out about changes by itself.
 * Times are clock_now_ns()'s. One thread. */
#ifndef DSTOP_CAPTURE_SYMBOLS_ADDRESS_SPACE_H
#define DSTOP_CAPTURE_SYMBOLS_ADDRESS_SPACE_H

#include "capture/symbols/object_file.h"

/* What it lends is good until the next search. */
struct code_place {
    uint64_t key;             /* the same only for the same byte of the same mapping; never 0 */
    const char *path;         /* "" for code that no file holds */
    struct object_file *file; /* NULL where it cannot be read */
    uint64_t address;         /* the file's own */
};

struct address_space;

/* NULL when memory runs out. */
struct address_space *address_space_open(int32_t pid);
/* Takes NULL. */
void address_space_close(struct address_space *space);
/* False where the address was in no code at that time, or it is not known in which. With TIME_MAX
 * it goes by what it knows, which suits a word that may be no address at all. */
bool address_space_find(struct address_space *space, uint64_t address, int64_t time_ns,
                        struct code_place *place);
/* Reads a word of the process's memory as it is now. */
bool address_space_peek(const struct address_space *space, uint64_t address, uint64_t *word);

#endif
