/* Finds the function symbol that holds an address of one ELF file. */
#ifndef DSTOP_CAPTURE_SYMBOLS_FUNCTION_INDEX_H
#define DSTOP_CAPTURE_SYMBOLS_FUNCTION_INDEX_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct function_index;

/* Of the sections of this type, SHT_SYMTAB or SHT_DYNSYM. NULL where there is none. */
struct function_index *function_index_open(Elf *elf, uint32_t section_type);
void function_index_close(struct function_index *index);
/* Mangled, and lent by the file. NULL where no symbol's own bytes hold the address. */
const char *function_index_find(const struct function_index *index, uint64_t address);

#endif
