/* One of the target's loaded modules, read from its own dynamic section. It is good only while the
 * loader's lock is held. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_MODULE_H
#define DSTOP_CAPTURE_AGENT_CORE_MODULE_H

#include <link.h>
#include <stdbool.h>

struct module {
    const char *path, *name; /* `name` is the last part; both are "" for the program */
    uintptr_t base;
    const Elf64_Phdr *headers;
    size_t header_count;
    uintptr_t relro_from, relro_to;
    const Elf64_Sym *symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const Elf64_Rela *relocations, *slots; /* .rela.dyn and .rela.plt */
    size_t relocation_count, relative_count, slot_count;
    /* A slot that has been pointed at the agent, or NULL. A module that is loaded again in the same
     * place is told from the one before by this. */
    void *const *witness;
};

/* For `original`, where the replacement calls the function by its name. */
#define MODULE_ANY ((void *)1)

struct redirect {
    const char *name;
    void *original;    /* what the slot is expected to lead to; NULL skips this entry */
    void *replacement; /* stays in place for the rest of the process's life */
    bool only_bound;   /* a slot that is not bound yet may be meant for another library */
};

/* Whether the address lies in the agent's own code. */
bool module_is_agent(const void *address);
void module_describe(struct module *module, const struct dl_phdr_info *info);
/* A function or variable that the module itself defines and exports, or NULL. */
const Elf64_Sym *module_definition(const struct module *module, const char *name);
void *module_symbol(const struct module *module, const char *name);
/* Whether the bytes lie in one of its segments that has all the PF_ flags. */
bool module_holds(const struct module *module, uintptr_t address, size_t size_bytes,
                  unsigned flags);
/* Points the module's import slots for these names at their replacements. A slot that something
 * else has taken over is left alone. Doing it twice is harmless. */
void module_redirect(struct module *module, const struct redirect *redirects, size_t count);
/* Makes the module export the replacement, for dlsym and for every slot that is bound later. */
bool module_replace_export(const struct module *module, const struct redirect *redirect);
/* The next word that the loader has filled with a named symbol's address, as it does the entries of
 * a C++ class's virtual table; NULL after the last. The cursor starts at 0. */
void **module_next_entry(const struct module *module, size_t *cursor, const char **name);
bool module_replace_entry(struct module *module, void **entry, void *replacement);

#endif
