/* Finds GXF's functions. */
#include "capture/agent/holoscan/gxf.h"

#include <string.h>

#define LIBRARY "libgxf_core.so"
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

static uintptr_t base;
static bool whole;

void gxf_look(const struct module *module)
{
    if (strncmp(module->name, LIBRARY, strlen(LIBRARY)) != 0 || module->base == base)
        return;
    whole = base == 0;
    base = module->base;
    for (size_t i = 0; whole && i < sizeof symbols / sizeof *symbols; i++) {
        void *address = module_symbol(module, symbols[i].name);
        memcpy(symbols[i].pointer, &address, sizeof address);
        whole = address != NULL;
    }
    for (size_t i = 0; whole && i < sizeof conditions / sizeof *conditions; i++)
        conditions[i].check = (gxf_check *)module_symbol(module, conditions[i].symbol);
}

bool gxf_found(void)
{
    return whole;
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
    for (size_t i = 0; i < sizeof conditions / sizeof *conditions; i++)
        if (strcmp(type_name, conditions[i].type_name) == 0)
            return conditions[i].check;
    return NULL;
}
