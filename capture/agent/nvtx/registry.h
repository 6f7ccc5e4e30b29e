/* Keeps the names that NVTX announces only once, for the life of the process, in bounded memory.
 * It takes no lock, so it works in any thread and in any fork handler. */
#ifndef DSTOP_CAPTURE_AGENT_NVTX_REGISTRY_H
#define DSTOP_CAPTURE_AGENT_NVTX_REGISTRY_H

#include <stdint.h>

enum registry_kind {
    REGISTRY_CATEGORY = 1,
    REGISTRY_THREAD,
    REGISTRY_STREAM
};

enum {
    REGISTRY_FULL = 1 /* a handle for which there is no text */
};

/* The same handle for the same text. */
uint32_t registry_add(const char *text);
/* NULL for anything that registry_add did not give. */
const char *registry_text(uintptr_t handle);
/* A stream keeps its first name, because DeepStream renames one by mistake. */
void registry_name(enum registry_kind kind, uint32_t domain, uint32_t id, const char *text);
const char *registry_category(uint32_t domain, uint32_t id);
/* Writes every thread's and stream's name into the open window. */
void registry_announce(void);

/* The parent's threads and streams are not the child's. */
void registry_after_fork(void);

#endif
