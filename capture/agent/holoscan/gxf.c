/* Finds GXF's functions, and keeps it from being asked what it would answer with an error in the
 * application's log: the status of an entity that its executor has let go. That happens as a graph
 * is taken down, before its operators are stopped and long before they cease to be active. */
#include "capture/agent/holoscan/gxf.h"

#include <string.h>

#include "capture/agent/core/gate.h"

#define COUNT(fixed) (sizeof(fixed) / sizeof((fixed)[0]))
#define DEACTIVATE "_ZN6nvidia3gxf14EntityExecutor10deactivateEl"
#define DEACTIVATE_ALL "_ZN6nvidia3gxf14EntityExecutor13deactivateAllEv"
#define CHECK(class) "_ZNK6nvidia3gxf" class "9check_abiElPNS0_23SchedulingConditionTypeEPl"

enum {
    STAGE_INITIALIZED = 2,
    /* A context is longer than this, and holds its executor at about half of it. */
    CONTEXT_BYTES = 1024,
    MOST_ENDINGS = 64
};

/* How GXF's EntityItem begins. */
struct gxf_item {
    _Atomic int8_t stage;
    int64_t entity;
};

struct gxf_calls gxf;

static const struct gxf_symbol {
    const char *name;
    void *pointer; /* to the function pointer */
} symbols[] = {
    {"GxfComponentType", &gxf.component_type},      {"GxfComponentTypeName", &gxf.type_name},
    {"GxfComponentEntity", &gxf.component_entity},  {"GxfComponentName", &gxf.component_name},
    {"GxfComponentPointer", &gxf.component_object}, {"GxfParameterGetHandle", &gxf.handle},
    {"GxfEntityGetName", &gxf.entity_name},         {"GxfEntityGetItemPtr", &gxf.entity_item},
    {"GxfEntityGetStatus", &gxf.entity_status},
};

/* Behind CountCondition, BooleanCondition, and an operator's stop_execution. */
static struct gxf_condition {
    const char *type_name, *symbol;
    gxf_check *check;
} conditions[] = {
    {"nvidia::gxf::CountSchedulingTerm", CHECK("19CountSchedulingTerm"), NULL},
    {"nvidia::gxf::BooleanSchedulingTerm", CHECK("21BooleanSchedulingTerm"), NULL},
    {"nvidia::gxf::AsynchronousSchedulingTerm", CHECK("26AsynchronousSchedulingTerm"), NULL},
};

/* Holoscan 3.0 does not load the first, and has the same functions in the second. */
static struct gxf_library {
    const char *name;
    uintptr_t base;
    void *deactivate, *deactivate_all;
} libraries[] = {{.name = "libgxf_core.so"}, {.name = "libgxf_std.so"}};

static bool whole, has_second_copy;
static int (*deactivate)(void *executor, int64_t entity);
static int (*deactivate_all)(void *executor);
/* A ring of addresses within the contexts that are being taken down. */
static _Atomic uintptr_t endings[MOST_ENDINGS];
static _Atomic size_t ending_count;

static void note_ending(const void *within)
{
    endings[ending_count++ % MOST_ENDINGS] = (uintptr_t)within;
}

static int on_deactivate(void *executor, int64_t entity)
{
    if (gate_on(WIRE_SOURCE_ELEMENTS))
        note_ending(executor);
    return deactivate(executor, entity);
}

static int on_deactivate_all(void *executor)
{
    if (gate_on(WIRE_SOURCE_ELEMENTS))
        note_ending(executor);
    return deactivate_all(executor);
}

static bool take_functions(const struct module *module)
{
    for (size_t i = 0; i < COUNT(symbols); i++) {
        void *address = module_symbol(module, symbols[i].name);
        if (!address)
            return false;
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    for (size_t i = 0; i < COUNT(conditions); i++)
        conditions[i].check = (gxf_check *)module_symbol(module, conditions[i].symbol);
    deactivate_all = (int (*)(void *))module_symbol(module, DEACTIVATE_ALL);
    deactivate = (int (*)(void *, int64_t))module_symbol(module, DEACTIVATE);
    return deactivate && deactivate_all;
}

void gxf_look(const struct module *module)
{
    for (struct gxf_library *library = libraries; library < libraries + COUNT(libraries);
         library++) {
        if (strncmp(module->name, library->name, strlen(library->name)) != 0)
            continue;
        has_second_copy |= library->base && library->base != module->base;
        library->base = module->base;
        library->deactivate = module_symbol(module, DEACTIVATE);
        library->deactivate_all = module_symbol(module, DEACTIVATE_ALL);
        whole = whole || take_functions(module);
    }
}

bool gxf_found(void)
{
    return whole && !has_second_copy;
}

bool gxf_is_active(void *context, int64_t entity)
{
    void *found = NULL;
    if (gxf.entity_item(context, entity, &found) != GXF_SUCCESS || !found)
        return false;
    const struct gxf_item *item = found;
    return item->entity == entity && item->stage == STAGE_INITIALIZED;
}

/* Both libraries have the same code, and a slot may lead to either. */
void gxf_hook(struct module *module)
{
    struct redirect redirects[2 * COUNT(libraries)];
    for (size_t i = 0; i < COUNT(libraries); i++) {
        redirects[2 * i] =
            (struct redirect){DEACTIVATE, libraries[i].deactivate, on_deactivate, false};
        redirects[2 * i + 1] = (struct redirect){DEACTIVATE_ALL, libraries[i].deactivate_all,
                                                 on_deactivate_all, false};
    }
    /* A stand-in that another core finds in a slot must find the pointer that it calls too. */
    atomic_thread_fence(memory_order_seq_cst);
    module_redirect(module, redirects, COUNT(redirects));
}

enum gxf_status gxf_status_of(void *context, int64_t entity)
{
    enum gxf_status status;
    if (!gxf_is_active(context, entity))
        return GXF_NOT_STARTED;
    for (size_t i = 0; i < MOST_ENDINGS; i++)
        if (endings[i] - (uintptr_t)context < CONTEXT_BYTES)
            return GXF_NOT_STARTED;
    if (gxf.entity_status(context, entity, &status) == GXF_SUCCESS)
        return status;
    note_ending(context); /* it began before the window */
    return GXF_NOT_STARTED;
}

void gxf_forget(const void *context)
{
    for (size_t i = 0; i < MOST_ENDINGS; i++)
        if (!context || endings[i] - (uintptr_t)context < CONTEXT_BYTES)
            endings[i] = 0;
}

gxf_check *gxf_check_for(const char *type_name)
{
    for (size_t i = 0; i < COUNT(conditions); i++)
        if (strcmp(type_name, conditions[i].type_name) == 0)
            return conditions[i].check;
    return NULL;
}
