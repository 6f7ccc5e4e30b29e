/* A module's hidden NVTX globals are found by their head, and trusted only when its functions lie
 * in the module's code and every slot in its data. The head holds pointers, so the relocations say
 * where to look, and no page is read that the loader has not already written. */
#include "capture/agent/nvtx/tables.h"

#include <time.h>

#include "capture/agent/nvtx/callbacks.h"

enum {
    FRESH,
    STARTING,
    DONE
};
enum {
    EXPORT_CALLBACKS = 1,
    MAX_SLOTS = 64,
    MAX_VERSION = 16,
    STARTING_WAITS = 200
};

typedef int get_slots(uint32_t module, nvtx_function ****slots, unsigned *count);

struct callbacks_export {
    size_t size;
    get_slots *get;
};

struct globals {
    uint32_t state;
    struct callbacks_export callbacks;
    size_t version_size;
    uint32_t version, reserved;
    void *set_version;
};

enum action {
    CHECK_PLACE,
    CHECK_OWNER,
    FILL
};

/* Entry 0 of a module's list of slots is null, and `count` includes it. */
static bool each_slot(get_slots *get, enum action action, const struct module *home)
{
    for (uint32_t module = NVTX_CORE; module < NVTX_MODULES; module++) {
        nvtx_function ***slots = NULL;
        unsigned count = 0;
        if (!get(module, &slots, &count) || !slots)
            continue;
        if (action == CHECK_PLACE &&
            (count > MAX_SLOTS || !module_holds(home, (uintptr_t)slots, count * sizeof *slots, 0)))
            return false;
        for (size_t id = 1; id < count; id++) {
            nvtx_function **slot = slots[id], *ours = nvtx_callback(module, id);
            if (!slot)
                continue;
            if (action == CHECK_PLACE && !module_holds(home, (uintptr_t)slot, sizeof *slot, PF_W))
                return false;
            if (action == CHECK_OWNER && *slot && *slot != ours)
                return false;
            if (action == FILL)
                __atomic_store_n(slot, ours, __ATOMIC_RELEASE);
        }
    }
    return true;
}

static bool take(struct globals *globals)
{
    /* A fresh table's slots lead to stubs that call the slot again once the state is DONE, so every
     * one must be written first. */
    uint32_t state = FRESH;
    if (__atomic_compare_exchange_n(&globals->state, &state, STARTING, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_ACQUIRE)) {
        each_slot(globals->callbacks.get, FILL, NULL);
        __atomic_store_n(&globals->state, DONE, __ATOMIC_RELEASE);
        return true;
    }
    for (int waits = 0; state == STARTING && waits < STARTING_WAITS; waits++) {
        nanosleep(&(struct timespec){0, 100000}, NULL);
        state = __atomic_load_n(&globals->state, __ATOMIC_ACQUIRE);
    }
    /* One that takes longer is loading a tool, which can only be this one: see hooks.c. */
    if (state != DONE)
        return true;
    return each_slot(globals->callbacks.get, CHECK_OWNER, NULL) &&
           each_slot(globals->callbacks.get, FILL, NULL);
}

static bool try_place(const struct module *module, uintptr_t address)
{
    struct globals *globals = (struct globals *)address;
    if (globals->callbacks.size != 16 || globals->version_size != 24 || globals->state > DONE ||
        globals->version < 2 || globals->version > MAX_VERSION || globals->reserved != 0 ||
        !module_holds(module, (uintptr_t)globals->callbacks.get, 1, PF_X) ||
        !module_holds(module, (uintptr_t)globals->set_version, 1, PF_X) ||
        !each_slot(globals->callbacks.get, CHECK_PLACE, module))
        return true;
    return take(globals);
}

/* The linker sorts relative relocations by place. */
static size_t first_relocation(const struct module *module, uintptr_t address)
{
    size_t low = 0, high = module->relative_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (module->base + module->relocations[middle].r_offset < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool search(const struct module *module, uintptr_t from, uintptr_t last)
{
    bool ours = true;
    if (module->relative_count == 0) {
        for (uintptr_t address = (from + 7) & ~(uintptr_t)7; address <= last; address += 8)
            ours &= try_place(module, address);
        return ours;
    }
    const size_t pointer_at = offsetof(struct globals, callbacks.get);
    for (size_t i = first_relocation(module, from + pointer_at); i < module->relative_count; i++) {
        uintptr_t address = module->base + module->relocations[i].r_offset - pointer_at;
        if (address > last)
            break;
        if (address >= from && address % 8 == 0)
            ours &= try_place(module, address);
    }
    return ours;
}

bool tables_hook(const struct module *module)
{
    bool ours = true;
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        uintptr_t from = module->base + header->p_vaddr, to = from + header->p_filesz;
        if (from >= module->relro_from && from < module->relro_to)
            from = module->relro_to;
        if (header->p_type == PT_LOAD && (header->p_flags & PF_W) &&
            to >= from + sizeof(struct globals))
            ours &= search(module, from, to - sizeof(struct globals));
    }
    return ours;
}

bool tables_inject(const void *(*get_export_table)(uint32_t id))
{
    const struct callbacks_export *callbacks = get_export_table(EXPORT_CALLBACKS);
    return callbacks && callbacks->size >= sizeof *callbacks &&
           each_slot(callbacks->get, FILL, NULL);
}
