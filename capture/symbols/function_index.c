/* Symbols are chained into buckets by address. That takes one pass and no sorting, so that a
 * library with half a million of them costs milliseconds. */
#include "capture/symbols/function_index.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SYMBOLS = 1 << 23,
    SYMBOLS_PER_BUCKET = 4
};

struct function_index {
    Elf *elf;
    const Elf64_Sym *symbols;
    size_t names_section;
    uint64_t from, to, bucket_bytes;
    uint32_t *firsts, *nexts; /* symbol 0 is never a function, and ends a chain */
};

static bool is_function(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_size > 0 && symbol->st_value <= INT64_MAX && symbol->st_size <= UINT32_MAX;
}

static bool fill(struct function_index *index, uint32_t count)
{
    index->from = UINT64_MAX;
    for (const Elf64_Sym *symbol = index->symbols + 1; symbol < index->symbols + count; symbol++) {
        if (is_function(symbol) && symbol->st_value < index->from)
            index->from = symbol->st_value;
        if (is_function(symbol) && symbol->st_value + symbol->st_size > index->to)
            index->to = symbol->st_value + symbol->st_size;
    }
    size_t buckets = count / SYMBOLS_PER_BUCKET + 1;
    index->bucket_bytes = (index->to - index->from) / buckets + 1;
    index->firsts = calloc(buckets, sizeof *index->firsts);
    index->nexts = calloc(count, sizeof *index->nexts);
    if (!index->firsts || !index->nexts)
        return false;
    for (uint32_t i = 1; i < count; i++) {
        if (!is_function(&index->symbols[i]))
            continue;
        size_t bucket = (index->symbols[i].st_value - index->from) / index->bucket_bytes;
        index->nexts[i] = index->firsts[bucket];
        index->firsts[bucket] = i;
    }
    return true;
}

struct function_index *function_index_open(Elf *elf, uint32_t section_type)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        Elf_Data *data =
            header && header->sh_type == section_type ? elf_getdata(section, NULL) : NULL;
        size_t count = data && data->d_type == ELF_T_SYM ? data->d_size / sizeof(Elf64_Sym) : 0;
        if (count < 2 || count > MOST_SYMBOLS || !data->d_buf)
            continue;
        struct function_index *index = calloc(1, sizeof *index);
        if (!index)
            return NULL;
        index->elf = elf;
        index->symbols = data->d_buf;
        index->names_section = header->sh_link;
        if (fill(index, (uint32_t)count))
            return index;
        function_index_close(index);
    }
    return NULL;
}

void function_index_close(struct function_index *index)
{
    if (!index)
        return;
    free(index->firsts);
    free(index->nexts);
    free(index);
}

/* Of two names for one function, the one that a caller would write. */
static bool is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), others = strspn(other, "_");
    return underscores != others ? underscores < others : strlen(name) < strlen(other);
}

const char *function_index_find(const struct function_index *index, uint64_t address)
{
    if (!index || address < index->from || address >= index->to)
        return NULL;
    const char *best = NULL;
    bool passed = false; /* the start of a function, before which none can hold the address */
    for (size_t bucket = (address - index->from) / index->bucket_bytes + 1; !passed && bucket--;) {
        for (uint32_t i = index->firsts[bucket]; i; i = index->nexts[i]) {
            const Elf64_Sym *symbol = &index->symbols[i];
            passed |= symbol->st_value <= address;
            if (address - symbol->st_value >= symbol->st_size)
                continue;
            const char *name = elf_strptr(index->elf, index->names_section, symbol->st_name);
            if (name && name[0] && (!best || is_plainer(name, best)))
                best = name;
        }
    }
    return best;
}
