/* Looks up what a module of the target exports, in the target's memory. */
#ifndef DSTOP_CAPTURE_ATTACH_SYMBOLS_H
#define DSTOP_CAPTURE_ATTACH_SYMBOLS_H

#include "capture/attach/layout.h"

struct symbol_place {
    uint64_t address, size_bytes;
};

/* `module` is the address of its ELF header. The result's address is 0 if it has no such name. */
struct symbol_place symbols_find(const struct layout *layout, uint64_t module, const char *name);

#endif
