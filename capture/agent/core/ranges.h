/* Writes the calling thread's ranges. The caller has checked writer_on. Texts are copied, may be
 * NULL, and are cut at 1,000 bytes. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_RANGES_H
#define DSTOP_CAPTURE_AGENT_CORE_RANGES_H

#include "capture/agent/wire.h"

struct range_name {
    enum wire_range_kind kind;
    const char *name, *domain, *category;
};

void ranges_write(enum wire_type type, uint32_t stack, uint64_t value,
                  const struct range_name *name);
void ranges_pop(uint32_t stack);
void ranges_end(uint64_t id);

/* `kind` is WIRE_RANGE_ELEMENT, WIRE_RANGE_ELEMENT_WAIT or WIRE_RANGE_PROBE. These nest. */
void ranges_element_push(enum wire_range_kind kind, const char *name, const char *factory);
/* `cpu_us` is the thread's CPU time since the push. Skip it if writer_epoch has changed since. */
void ranges_element_pop(uint32_t cpu_us);
/* A buffer that went into the element at `start_ns`, by writer_now_ns, is coming out now. */
void ranges_transit(const char *name, const char *factory, int64_t start_ns);

#endif
