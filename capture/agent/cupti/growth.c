/* Once CUPTI has handed back work with no times, or was switched off during a copy, it may reuse
 * none of its device buffers. After the three that it starts with, each 100,000 kernels then cost
 * 4.7 MiB of the process's memory and 3 of the GPU's. So the process must be seen to grow. */
#include "capture/agent/cupti/growth.h"

#include <stdatomic.h>
#include <stdint.h>

#include "capture/agent/core/self.h"

/* That many records leak about that much. */
enum {
    MOST_RECORDS = 1000000,
    MOST_GROWTH_BYTES = 32 * 1024 * 1024
};

static _Atomic uint64_t records;                       /* from the first suspicion on */
static _Atomic uint64_t least_size_bytes = UINT64_MAX; /* since then */

void growth_note_work(bool has_times)
{
    if (records || !has_times)
        records++;
}

void growth_suspect(void)
{
    records++;
}

bool growth_is_leak(void)
{
    if (!records)
        return false;
    struct self_status self;
    if (!self_read_thread(&self))
        return records >= MOST_RECORDS;
    if (self.resident_bytes < least_size_bytes)
        least_size_bytes = self.resident_bytes;
    return records >= MOST_RECORDS && self.resident_bytes - least_size_bytes >= MOST_GROWTH_BYTES;
}

void growth_forget(void)
{
    records = 0;
    least_size_bytes = UINT64_MAX;
}
