/* Keeps the names that NVTX announces only once, for the life of the process, in bounded memory.
 * Adding takes a short lock; reading takes none. Any thread. */
#ifndef DSTOP_CAPTURE_AGENT_NVTX_REGISTRY_H
#define DSTOP_CAPTURE_AGENT_NVTX_REGISTRY_H

#include <stdint.h>

enum registry_kind {
    REGISTRY_CATEGORY = 1,
    REGISTRY_THREAD,
    REGISTRY_STREAM
};

/* The same handle for the same text; 0 when the registry is full. */
uint32_t registry_add(const char *text);
/* NULL for anything that registry_add did not give. */
const char *registry_text(uintptr_t handle);
/* A stream keeps its first name, because DeepStream renames one by mistake. */
void registry_name(enum registry_kind kind, uint32_t domain, uint32_t id, const char *text);
const char *registry_category(uint32_t domain, uint32_t id);
/* Writes every thread's and stream's name into the open window. */
void registry_announce(void);

void registry_before_fork(void);
void registry_after_fork(int in_child);

#endif
