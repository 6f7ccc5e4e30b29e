/* Finds GXF's functions. */
#include "capture/agent/holoscan/gxf.h"

#include <string.h>

#define COUNT(fixed) (sizeof(fixed) / sizeof((fixed)[0]))
#define CHECK(class) "_ZNK6nvidia3gxf" class "9check_abiElPNS0_23SchedulingConditionTypeEPl"

enum {
    STAGE_INITIALIZED = 2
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
} libraries[] = {{"libgxf_core.so", 0}, {"libgxf_std.so", 0}};

static bool whole, has_second_copy;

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
    return true;
}

void gxf_look(const struct module *module)
{
    for (struct gxf_library *library = libraries; library < libraries + COUNT(libraries);
         library++) {
        if (strncmp(module->name, library->name, strlen(library->name)) != 0)
            continue;
        has_second_copy |= library->base && library->base != module->base;
        library->base = module->base;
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

gxf_check *gxf_check_for(const char *type_name)
{
    for (size_t i = 0; i < COUNT(conditions); i++)
        if (strcmp(type_name, conditions[i].type_name) == 0)
            return conditions[i].check;
    return NULL;
}
