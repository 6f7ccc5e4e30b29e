/* Walks a module's GNU hash table. The memory is the target's, so every loop is bounded and every
 * read may fail. */
#include "capture/attach/symbols.h"

#include <elf.h>
#include <string.h>

enum {
    MOST_SEGMENTS = 64,
    MOST_STEPS = 256
};

struct elf_tables {
    uint64_t bias, hash, symbols, strings;
};

/* Gives the count of entries. Each table is one read, since a caller looks up many names. */
static size_t read_dynamic(const struct layout *layout, uint64_t module, uint64_t *bias,
                           Elf64_Dyn entries[MOST_STEPS])
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!layout_read(layout, module, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    *bias = header.e_type == ET_DYN ? module : 0;
    size_t count = header.e_phnum < MOST_SEGMENTS ? header.e_phnum : MOST_SEGMENTS;
    if (!layout_read(layout, module + header.e_phoff, segments, count * sizeof *segments))
        return 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        size_t length = segment->p_memsz / sizeof *entries;
        length = length < MOST_STEPS ? length : MOST_STEPS;
        return layout_read(layout, *bias + segment->p_vaddr, entries, length * sizeof *entries)
                   ? length
                   : 0;
    }
    return 0;
}

static bool find_tables(const struct layout *layout, uint64_t module, struct elf_tables *tables)
{
    Elf64_Dyn entries[MOST_STEPS];
    size_t count = read_dynamic(layout, module, &tables->bias, entries);
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        const Elf64_Dyn entry = entries[i];
        /* The loader adds the bias in place, where the section is writable. */
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < module ? tables->bias : 0);
        if (entry.d_tag == DT_GNU_HASH)
            tables->hash = address;
        else if (entry.d_tag == DT_SYMTAB)
            tables->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            tables->strings = address;
    }
    return tables->hash && tables->symbols && tables->strings;
}

static bool defines(const struct layout *layout, const struct elf_tables *tables, uint64_t index,
                    const char *name, Elf64_Sym *symbol)
{
    char found[64];
    size_t size = strlen(name) + 1;
    return size <= sizeof found &&
           layout_read(layout, tables->symbols + index * sizeof *symbol, symbol, sizeof *symbol) &&
           symbol->st_shndx != SHN_UNDEF &&
           layout_read(layout, tables->strings + symbol->st_name, found, size) &&
           memcmp(found, name, size) == 0;
}

struct symbol_place symbols_find(const struct layout *layout, uint64_t module, const char *name)
{
    const struct symbol_place none = {0, 0};
    struct elf_tables tables = {0};
    struct {
        uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    } head;
    if (!find_tables(layout, module, &tables) ||
        !layout_read(layout, tables.hash, &head, sizeof head) || head.buckets == 0)
        return none;
    uint32_t hash = 5381, index, link = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint64_t buckets = tables.hash + sizeof head + head.bloom_words * sizeof(uint64_t);
    uint64_t chain = buckets + head.buckets * sizeof index;
    if (!layout_read(layout, buckets + hash % head.buckets * sizeof index, &index, sizeof index) ||
        index == 0)
        return none;
    for (size_t i = 0; i < MOST_STEPS && !(link & 1); i++, index++) {
        Elf64_Sym symbol;
        if (!layout_read(layout, chain + (index - head.first_symbol) * sizeof link, &link,
                         sizeof link))
            break;
        if ((link | 1) == (hash | 1) && defines(layout, &tables, index, name, &symbol))
            return (struct symbol_place){tables.bias + symbol.st_value, symbol.st_size};
    }
    return none;
}
