/* Reads ELF structures in memory, and writes import slots. */
#include "capture/agent/core/module.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum {
    JUMP_SLOT = R_X86_64_JUMP_SLOT,
    DATA_SLOT = R_X86_64_GLOB_DAT,
    TABLE_ENTRY = R_X86_64_64
};
#else
enum {
    JUMP_SLOT = R_AARCH64_JUMP_SLOT,
    DATA_SLOT = R_AARCH64_GLOB_DAT,
    TABLE_ENTRY = R_AARCH64_ABS64
};
#endif

static void read_dynamic(struct module *module, const Elf64_Dyn *entry)
{
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The loader has made these absolute, except where the section is read-only. */
        uintptr_t value = entry->d_un.d_val;
        const void *address = (const void *)(value < module->base ? module->base + value : value);
        switch (entry->d_tag) {
        case DT_SYMTAB:
            module->symbols = address;
            break;
        case DT_STRTAB:
            module->strings = address;
            break;
        case DT_GNU_HASH:
            module->gnu_hash = address;
            break;
        case DT_RELA:
            module->relocations = address;
            break;
        case DT_JMPREL:
            module->slots = address;
            break;
        case DT_RELASZ:
            module->relocation_count = value / sizeof(Elf64_Rela);
            break;
        case DT_RELACOUNT:
            module->relative_count = value;
            break;
        case DT_PLTRELSZ:
            module->slot_count = value / sizeof(Elf64_Rela);
            break;
        default:
            break;
        }
    }
}

void module_describe(struct module *module, const struct dl_phdr_info *info)
{
    const char *path = info->dlpi_name ? info->dlpi_name : "", *slash = strrchr(path, '/');
    *module = (struct module){.path = path,
                              .name = slash ? slash + 1 : path,
                              .base = info->dlpi_addr,
                              .headers = info->dlpi_phdr,
                              .header_count = info->dlpi_phnum};
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        if (header->p_type == PT_DYNAMIC)
            read_dynamic(module, (const Elf64_Dyn *)(module->base + header->p_vaddr));
        if (header->p_type == PT_GNU_RELRO) {
            module->relro_from = module->base + header->p_vaddr;
            module->relro_to = module->relro_from + header->p_memsz;
        }
    }
    if (!module->relocations || module->relative_count > module->relocation_count)
        module->relocation_count = module->relative_count = 0;
}

bool module_is_agent(const void *address)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    extern const char __etext[] __attribute__((visibility("hidden")));
    return (uintptr_t)address >= (uintptr_t)__ehdr_start && (uintptr_t)address < (uintptr_t)__etext;
}

const Elf64_Sym *module_definition(const struct module *module, const char *name)
{
    const uint32_t *table = module->gnu_hash;
    if (!table || !module->symbols || !module->strings || table[0] == 0)
        return NULL;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2], *chains = buckets + table[0];
    for (uint32_t index = buckets[hash % table[0]]; index != 0 && index >= table[1]; index++) {
        const Elf64_Sym *symbol = &module->symbols[index];
        uint32_t chained = chains[index - table[1]];
        if ((chained | 1) == (hash | 1) && symbol->st_shndx != SHN_UNDEF &&
            strcmp(module->strings + symbol->st_name, name) == 0)
            return symbol;
        if (chained & 1)
            break;
    }
    return NULL;
}

void *module_symbol(const struct module *module, const char *name)
{
    const Elf64_Sym *symbol = module_definition(module, name);
    return symbol ? (void *)(module->base + symbol->st_value) : NULL;
}

bool module_holds(const struct module *module, uintptr_t address, size_t size_bytes, unsigned flags)
{
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        if (header->p_type == PT_LOAD && (header->p_flags & flags) == flags &&
            header->p_memsz >= size_bytes &&
            address - (module->base + header->p_vaddr) <= header->p_memsz - size_bytes)
            return true;
    }
    return false;
}

static bool write_word(const struct module *module, uintptr_t place, uintptr_t value)
{
    /* The loader protects only the whole pages of the read-only part. */
    uintptr_t page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE), page = place & -page_bytes;
    bool guarded =
        !module_holds(module, place, sizeof value, PF_W) ||
        (page >= (module->relro_from & -page_bytes) && page < (module->relro_to & -page_bytes));
    int before = PROT_READ | (module_holds(module, place, sizeof value, PF_X) ? PROT_EXEC : 0);
    if (guarded && mprotect((void *)page, page_bytes, before | PROT_WRITE) != 0)
        return false;
    __atomic_store_n((uintptr_t *)place, value, __ATOMIC_RELEASE);
    if (guarded)
        mprotect((void *)page, page_bytes, before);
    return true;
}

bool module_replace_export(const struct module *module, const struct redirect *redirect)
{
    const Elf64_Sym *symbol = module_definition(module, redirect->name);
    return symbol && write_word(module, (uintptr_t)&symbol->st_value,
                                (uintptr_t)redirect->replacement - module->base);
}

static void redirect_one(struct module *module, const Elf64_Rela *relocation,
                         const struct redirect *redirects, size_t count)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    if (type != JUMP_SLOT && type != DATA_SLOT)
        return;
    const Elf64_Sym *symbol = &module->symbols[ELF64_R_SYM(relocation->r_info)];
    const char *name = module->strings + symbol->st_name;
    void **slot = (void **)(module->base + relocation->r_offset);
    for (size_t i = 0; i < count; i++) {
        if (name[0] != redirects[i].name[0] || name[1] != redirects[i].name[1] ||
            !redirects[i].original || strcmp(name, redirects[i].name) != 0 ||
            !module_holds(module, (uintptr_t)slot, sizeof *slot, PF_W))
            continue;
        void *now = __atomic_load_n(slot, __ATOMIC_RELAXED);
        bool unbound = type == JUMP_SLOT && !redirects[i].only_bound &&
                       module_holds(module, (uintptr_t)now, 1, PF_X);
        if (now == redirects[i].original || redirects[i].original == MODULE_ANY || unbound)
            write_word(module, (uintptr_t)slot, (uintptr_t)redirects[i].replacement);
        if (*slot == redirects[i].replacement)
            module->witness = slot;
    }
}

void module_redirect(struct module *module, const struct redirect *redirects, size_t count)
{
    if (!module->symbols || !module->strings)
        return;
    for (size_t i = 0; module->slots && i < module->slot_count; i++)
        redirect_one(module, &module->slots[i], redirects, count);
    for (size_t i = module->relative_count; i < module->relocation_count; i++)
        redirect_one(module, &module->relocations[i], redirects, count);
}

void **module_next_entry(const struct module *module, size_t *cursor, const char **name)
{
    while (module->symbols && module->strings &&
           module->relative_count + *cursor < module->relocation_count) {
        const Elf64_Rela *relocation = &module->relocations[module->relative_count + (*cursor)++];
        uintptr_t entry = module->base + relocation->r_offset;
        if (ELF64_R_TYPE(relocation->r_info) == TABLE_ENTRY && relocation->r_addend == 0 &&
            module_holds(module, entry, sizeof(void *), PF_W)) {
            *name = module->strings + module->symbols[ELF64_R_SYM(relocation->r_info)].st_name;
            return (void **)entry;
        }
    }
    return NULL;
}

bool module_replace_entry(struct module *module, void **entry, void *replacement)
{
    if (*entry != replacement && !write_word(module, (uintptr_t)entry, (uintptr_t)replacement))
        return false;
    module->witness = entry;
    return true;
}
