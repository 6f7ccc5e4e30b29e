/* The part of GXF's C interface that the agent calls. GXF is the graph runtime under Holoscan. An
 * entity holds components; an operator, a connection and a message are each an entity or in one.
 * All of them take their ids from one counter. For the agent's thread. */
#ifndef DSTOP_CAPTURE_AGENT_HOLOSCAN_GXF_H
#define DSTOP_CAPTURE_AGENT_HOLOSCAN_GXF_H

#include <stdint.h>

#include "capture/agent/core/module.h"

enum {
    GXF_SUCCESS = 0,
    GXF_NEVER = 0 /* a condition's answer, which is final */
};

struct gxf_type {
    uint64_t halves[2];
};

enum gxf_status {
    GXF_NOT_STARTED, /* also once it has stopped */
    GXF_START_PENDING,
    GXF_STARTED,
    GXF_TICK_PENDING,
    GXF_TICKING,
    GXF_IDLE,
    GXF_STOP_PENDING
};

/* None of these holds a lock over an operator's work. */
struct gxf_calls {
    int (*component_type)(void *context, int64_t component, struct gxf_type *type);
    int (*type_name)(void *context, struct gxf_type type, const char **name);
    int (*component_entity)(void *context, int64_t component, int64_t *entity);
    int (*component_name)(void *context, int64_t component, const char **name);
    int (*component_object)(void *context, int64_t component, struct gxf_type type, void **object);
    int (*handle)(void *context, int64_t component, const char *parameter, int64_t *value);
    int (*entity_name)(void *context, int64_t entity, const char **name);
    int (*entity_item)(void *context, int64_t entity, void **item);
    int (*entity_status)(void *context, int64_t entity, enum gxf_status *status);
};

/* Asks a scheduling condition of an active entity, and changes nothing. */
typedef int gxf_check(const void *condition, int64_t now_ns, int32_t *answer, int64_t *until_ns);

extern __attribute__((visibility("hidden"))) struct gxf_calls gxf;

void gxf_look(const struct module *module);
/* Whether `gxf` is whole, and of the only GXF in the process. */
bool gxf_found(void);
/* Whether the entity's graph has been activated, and not yet deactivated. */
bool gxf_is_active(void *context, int64_t entity);

/* Only once gxf_found. */
void gxf_hook(struct module *module);
/* GXF_NOT_STARTED also where GXF cannot be asked. */
enum gxf_status gxf_status_of(void *context, int64_t entity);
/* For a context that has gone, since a new one may lie where it did. NULL is all of them. */
void gxf_forget(const void *context);
/* For the types of condition by which an operator finishes; NULL for any other type. */
gxf_check *gxf_check_for(const char *type_name);

#endif
