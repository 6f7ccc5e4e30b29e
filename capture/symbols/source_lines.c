/* A compilation unit's functions are indexed when an address first falls in it. libdw's own
 * searches need .debug_aranges, which clang leaves out, and walk a whole unit for each address. */
#include "capture/symbols/source_lines.h"

#include <dwarf.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "model/base/array.h"

enum {
    UNIT_BYTES = 8 << 20,
    /* libdw inflates every section as it opens a file, at about 100 MB a second. */
    MOST_INFLATED_BYTES = 32 << 20,
    MOST_SCOPES = 256
};

struct code_range {
    uint64_t from, to;
    uint64_t item; /* a unit's index, or the offset of a function's entry */
};

typedef ARRAY(struct code_range) code_ranges;

struct compilation_unit {
    Dwarf_Die entry;
    bool indexed;
    code_ranges functions;
};

struct source_lines {
    Dwarf *dwarf;
    ARRAY(struct compilation_unit) units;
    code_ranges ranges;
};

static void add_ranges(code_ranges *ranges, Dwarf_Die *entry, uint64_t item)
{
    Dwarf_Addr base, from, to;
    /* The linker moves code that it has discarded to 0 or 1. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &from, &to)) > 0;)
        if (from > 1 && from < to && !ARRAY_PUSH(*ranges, (struct code_range){from, to, item}))
            return;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;
    return (a->from > b->from) - (a->from < b->from);
}

static void sort_ranges(code_ranges *ranges)
{
    if (ranges->count > 1)
        qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_ranges);
}

static const struct code_range *find_range(const code_ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].from <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < ranges->items[low - 1].to ? &ranges->items[low - 1] : NULL;
}

/* libdw would open whatever path a link to a supplementary file names, be it a device. */
static bool is_readable(Elf *elf)
{
    size_t names;
    uint64_t room_bytes = MOST_INFLATED_BYTES;
    bool found = false;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (!name || strstr(name, "debugaltlink") || strstr(name, "debug_sup") ||
            strstr(name, ".zdebug"))
            return false;
        GElf_Chdr packed;
        if (header->sh_flags & SHF_COMPRESSED) {
            if (!gelf_getchdr(section, &packed) || packed.ch_size > room_bytes)
                return false;
            room_bytes -= packed.ch_size;
        }
        found |= strcmp(name, ".debug_line") == 0;
    }
    return found;
}

struct source_lines *source_lines_open(Elf *elf)
{
    Dwarf *dwarf = elf && is_readable(elf) ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    struct source_lines *lines = dwarf ? calloc(1, sizeof *lines) : NULL;
    if (!lines) {
        dwarf_end(dwarf);
        return NULL;
    }
    lines->dwarf = dwarf;
    struct compilation_unit unit = {0};
    /* Asking for a unit's split half would have libdw open a path too. */
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit.entry, NULL) == 0;)
        if (unit.entry.addr && ARRAY_PUSH(lines->units, unit))
            add_ranges(&lines->ranges, &unit.entry, lines->units.count - 1);
    sort_ranges(&lines->ranges);
    return lines;
}

void source_lines_close(struct source_lines *lines)
{
    if (!lines)
        return;
    for (size_t i = 0; i < lines->units.count; i++)
        free(lines->units.items[i].functions.items);
    free(lines->units.items);
    free(lines->ranges.items);
    dwarf_end(lines->dwarf);
    free(lines);
}

Dwarf_CFI *source_lines_cfi(struct source_lines *lines)
{
    return lines ? dwarf_getcfi(lines->dwarf) : NULL;
}

/* A lambda's function lies within the function that wrote it, so every scope is entered. */
static void add_functions(code_ranges *functions, Dwarf_Die *unit)
{
    Dwarf_Die path[MOST_SCOPES];
    size_t depth = dwarf_child(unit, &path[0]) == 0;
    for (Dwarf_Off last = 0; depth > 0 && dwarf_dieoffset(&path[depth - 1]) > last;) {
        Dwarf_Die *entry = &path[depth - 1];
        int tag = dwarf_tag(entry);
        last = dwarf_dieoffset(entry);
        if (tag == DW_TAG_subprogram)
            add_ranges(functions, entry, last);
        if (tag != DW_TAG_inlined_subroutine && depth < MOST_SCOPES &&
            dwarf_child(entry, &path[depth]) == 0)
            depth++;
        else
            while (depth > 0 && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
                depth--;
    }
}

static const char *function_of(Dwarf_Die *entry)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;
    const char *name = NULL;
    for (size_t i = 0; !name && i < COUNT_OF(names); i++)
        name = dwarf_formstring(dwarf_attr_integrate(entry, names[i], &attribute));
    return name;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) == 0 ? number : otherwise;
}

/* Moves to the block or inlined call within the scope that holds the address. */
static bool enter(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

/* Gives each place but the last the line of the call in it. */
static size_t find_calls(Dwarf_Die *unit, Dwarf_Die scope, uint64_t address,
                         struct source_place *places)
{
    Dwarf_Files *files = NULL;
    size_t count = 1;
    dwarf_getsrcfiles(unit, &files, NULL);
    places[0].function = function_of(&scope);
    for (int depth = 0; depth < MOST_SCOPES && enter(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        /* With no room, the innermost call replaces the one before it. */
        if (count < SOURCE_LINES_MOST_PLACES) {
            places[count - 1].file =
                dwarf_filesrc(files, number_of(&scope, DW_AT_call_file, SIZE_MAX), NULL, NULL);
            places[count - 1].line = (uint32_t)number_of(&scope, DW_AT_call_line, 0);
            count++;
        }
        places[count - 1] = (struct source_place){.function = function_of(&scope)};
    }
    return count;
}

/* libdw exits if an allocation fails, and its table of lines takes much of the stack. */
static bool has_room_for_a_unit(void)
{
    void *room = mmap(NULL, UNIT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room != MAP_FAILED && munmap(room, UNIT_BYTES) == 0;
}

size_t source_lines_find(struct source_lines *lines, uint64_t address,
                         struct source_place places[SOURCE_LINES_MOST_PLACES])
{
    const struct code_range *range = lines ? find_range(&lines->ranges, address) : NULL;
    if (!range)
        return 0;
    struct compilation_unit *unit = &lines->units.items[range->item];
    if (!unit->indexed) {
        if (!has_room_for_a_unit())
            return 0;
        add_functions(&unit->functions, &unit->entry);
        sort_ranges(&unit->functions);
        unit->indexed = true;
    }
    Dwarf_Die function;
    size_t count = 1;
    places[0] = (struct source_place){0};
    range = find_range(&unit->functions, address);
    if (range && dwarf_offdie(lines->dwarf, range->item, &function))
        count = find_calls(&unit->entry, function, address, places);
    Dwarf_Line *line = dwarf_getsrc_die(&unit->entry, address);
    int number;
    if (line && dwarf_lineno(line, &number) == 0 && number > 0) {
        places[count - 1].file = dwarf_linesrc(line, NULL, NULL);
        places[count - 1].line = (uint32_t)number;
    }
    Dwarf_Attribute attribute;
    for (size_t i = 0; i < count; i++)
        places[i].folder = dwarf_formstring(dwarf_attr(&unit->entry, DW_AT_comp_dir, &attribute));
    return count;
}
