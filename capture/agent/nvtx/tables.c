/* A module's hidden NVTX globals are found by their head, and trusted only when its functions lie
 * in the module's code and every slot in its data. The head holds pointers, so the relocations say
 * where to look, and no page is read that the loader has not already written. */
#include "capture/agent/nvtx/tables.h"

#include <stdlib.h>
#include <string.h>

#include "capture/agent/core/loader.h"
#include "capture/agent/nvtx/callbacks.h"
#include "capture/agent/nvtx/registry.h"

enum {
    FRESH,
    STARTING,
    DONE
};
enum {
    EXPORT_CALLBACKS = 1,
    MAX_SLOTS = 64,
    MAX_VERSION = 16,
    PUSH_ASCII = 9,
    PAYLOAD_EXTENSION = 2,
    DOMAIN_IS_ENABLED = 7,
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

struct extension {
    uint16_t version, size, module, compatibility;
    size_t segment_count;
    const struct {
        size_t id, slot_count;
        intptr_t *slots;
    } * segments;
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

/* This holds a stub of NVTX's, a tool's function or NULL, and so tells the whole table's state. */
static nvtx_function **push_slot(get_slots *get)
{
    nvtx_function ***slots = NULL;
    unsigned count = 0;
    return get(NVTX_CORE, &slots, &count) && slots && count > PUSH_ASCII ? slots[PUSH_ASCII] : NULL;
}

static bool has_rival(void)
{
    const char *value = getenv("NVTX_INJECTION64_PATH");
    return value && value[0] && !strstr(value, "dstop-agent");
}

/* TensorRT asks for its domain once, and makes no range if that was null. The handle lies in a
 * variable that nothing exports, so it cannot be found safely, and stays null. */
static bool is_tensorrt(const struct module *module)
{
    return strncmp(module->name, "libnvinfer.so", 13) == 0 ||
           strncmp(module->name, "libnvinfer_lean.so", 18) == 0;
}

/* For a table that NVTX has finished starting. */
static unsigned take_started(struct module *module, get_slots *get, bool was_fresh)
{
    nvtx_function **slot = push_slot(get);
    bool unheard = !was_fresh && !*slot;
    if (!each_slot(get, CHECK_OWNER, NULL))
        return SOURCE_TAKEN;
    each_slot(get, FILL, NULL);
    module->witness = (void *const *)slot;
    return unheard ? SOURCE_IN_USE | (is_tensorrt(module) ? SOURCE_SILENT : 0U) : 0;
}

static unsigned take(struct module *module, struct globals *globals)
{
    /* A fresh table's slots lead to stubs that call the slot again once the state is DONE, so every
     * one is written first. If NVTX starts meanwhile it clears them, and they are written again.
     * The state is never left at STARTING, in which a forked child would spin. */
    get_slots *get = globals->callbacks.get;
    uint32_t state = __atomic_load_n(&globals->state, __ATOMIC_ACQUIRE);
    if (state == FRESH && each_slot(get, FILL, NULL) &&
        __atomic_compare_exchange_n(&globals->state, &state, DONE, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        state = DONE;
    return state == DONE ? take_started(module, get, false) : SOURCE_AGAIN;
}

static bool is_table(const struct module *module, get_slots *get)
{
    return module_holds(module, (uintptr_t)get, 1, PF_X) && each_slot(get, CHECK_PLACE, module) &&
           push_slot(get);
}

static unsigned try_globals(struct module *module, uintptr_t address)
{
    struct globals *globals = (struct globals *)address;
    if (globals->callbacks.size != 16 || globals->version_size != 24 || globals->state > DONE ||
        globals->version < 2 || globals->version > MAX_VERSION || globals->reserved != 0 ||
        !module_holds(module, (uintptr_t)globals->set_version, 1, PF_X) ||
        !is_table(module, globals->callbacks.get))
        return 0;
    return take(module, globals);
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

static unsigned search(struct module *module, uintptr_t from, uintptr_t last)
{
    unsigned findings = 0;
    if (module->relative_count == 0) {
        for (uintptr_t address = (from + 7) & ~(uintptr_t)7; address <= last; address += 8)
            findings |= try_globals(module, address);
        return findings;
    }
    const size_t pointer_at = offsetof(struct globals, callbacks.get);
    for (size_t i = first_relocation(module, from + pointer_at); i < module->relative_count; i++) {
        uintptr_t address = module->base + module->relocations[i].r_offset - pointer_at;
        if (address > last)
            break;
        if (address >= from && address % 8 == 0)
            findings |= try_globals(module, address);
    }
    return findings;
}

/* libnvToolsExt is NVTX 2. Only its export table can be found, among its constants, and not its
 * state. So it is made to start, by a call that does nothing, and then it is like any other. */
static unsigned take_library(struct module *module, void (*destroy_domain)(void *))
{
    for (uintptr_t address = (module->relro_from + 7) & ~(uintptr_t)7;
         address + sizeof(struct callbacks_export) <= module->relro_to; address += 8) {
        const struct callbacks_export *callbacks = (const struct callbacks_export *)address;
        if (callbacks->size != sizeof *callbacks || !is_table(module, callbacks->get))
            continue;
        bool fresh = module_holds(module, (uintptr_t)*push_slot(callbacks->get), 1, PF_X);
        if (!loader_enter_library())
            return SOURCE_AGAIN;
        /* With the agent as its tool it may be waiting for the loader, and needs nothing done. */
        bool left_alone = fresh && getenv("NVTX_INJECTION64_PATH");
        if (!left_alone)
            destroy_domain(NULL);
        loader_leave_library();
        return left_alone ? 0 : take_started(module, callbacks->get, fresh);
    }
    return 0;
}

static unsigned hook(struct module *module)
{
    if (has_rival())
        return SOURCE_TAKEN;
    unsigned findings = 0;
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        uintptr_t from = module->base + header->p_vaddr, to = from + header->p_filesz;
        if (from >= module->relro_from && from < module->relro_to)
            from = module->relro_to;
        if (header->p_type == PT_LOAD && (header->p_flags & PF_W) &&
            to >= from + sizeof(struct globals))
            findings |= search(module, from, to - sizeof(struct globals));
    }
    void *destroy_domain = module_symbol(module, "nvtxDomainDestroy");
    if (destroy_domain && module_symbol(module, "nvtxGetExportTable"))
        findings |= take_library(module, (void (*)(void *))destroy_domain);
    return findings;
}

static void begin(struct wire_control *control, uint32_t sources)
{
    (void)control, (void)sources;
    registry_announce();
}

const struct agent_source tables_source = {
    .gives = WIRE_SOURCE_RANGES, .hook = hook, .begin = begin, .after_fork = registry_after_fork};

bool tables_inject(const void *(*get_export_table)(uint32_t id))
{
    const struct callbacks_export *callbacks = get_export_table(EXPORT_CALLBACKS);
    return callbacks && callbacks->size >= sizeof *callbacks &&
           each_slot(callbacks->get, FILL, NULL);
}

static uint8_t is_enabled(const void *domain)
{
    (void)domain;
    return 1;
}

/* Python's nvtx package asks this once for each domain, and after a no it never calls NVTX. */
bool tables_inject_extension(const void *asking)
{
    const struct extension *extension = asking;
    if (extension->size >= sizeof *extension && extension->module == PAYLOAD_EXTENSION &&
        extension->segment_count > 0 && extension->segments->slot_count > DOMAIN_IS_ENABLED)
        extension->segments->slots[DOMAIN_IS_ENABLED] = (intptr_t)is_enabled;
    return true;
}
