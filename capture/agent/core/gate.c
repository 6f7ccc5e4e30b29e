/* The gate fills a page of its own, because the kernel clears whole pages. */
#include "capture/agent/core/gate.h"

#include <sys/mman.h>

struct gate gate;

void gate_set_sources(uint32_t sources)
{
    uint32_t before = gate.bits;
    while (!atomic_compare_exchange_weak(&gate.bits, &before,
                                         (before & ~(uint32_t)WIRE_SOURCES_ALL) | sources))
        continue;
}

void gate_protect(void)
{
    madvise(&gate, sizeof gate, MADV_WIPEONFORK);
}

void gate_reset(int32_t pid)
{
    gate.bits = 0;
    gate.pool = NULL;
    gate.mailbox = NULL;
    gate.pid = pid;
}
