/* Finds the source line of an address of one ELF file, and the calls that were inlined there. */
#ifndef DSTOP_CAPTURE_SYMBOLS_SOURCE_LINES_H
#define DSTOP_CAPTURE_SYMBOLS_SOURCE_LINES_H

#include <elfutils/libdw.h>
#include <stdint.h>

enum {
    SOURCE_LINES_MOST_PLACES = 32
};

/* Its texts are lent by the file, and each may be NULL. */
struct source_place {
    const char *function;      /* mangled, where the file has that */
    const char *folder, *file; /* the folder is what a relative file starts from */
    uint32_t line;
};

struct source_lines;

/* NULL where the file has no debug information, or none that can be read quickly and alone. */
struct source_lines *source_lines_open(Elf *elf);
void source_lines_close(struct source_lines *lines);
/* Outermost first: the function that holds the address, and then those inlined in it. Returns how
 * many, which is 0 where nothing is known. */
size_t source_lines_find(struct source_lines *lines, uint64_t address,
                         struct source_place places[SOURCE_LINES_MOST_PLACES]);
/* Its .debug_frame, or NULL. Lent. */
Dwarf_CFI *source_lines_cfi(struct source_lines *lines);

#endif
