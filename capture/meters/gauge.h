/* One thing that can be read again and again: what a source of meters hands to the sampler. */
#ifndef DSTOP_CAPTURE_METERS_GAUGE_H
#define DSTOP_CAPTURE_METERS_GAUGE_H

#include "model/base/array.h"
#include "model/base/span.h"

#define GAUGE_FAST_NS (100 * MS_NS)
#define GAUGE_SLOW_NS (250 * MS_NS)

/* Memory is counted in steps of 64 KiB, the largest page, so that 128 TiB fit in a sample. */
enum {
    GAUGE_STEPS_A_MIB = 16
};

struct gauge {
    char key[64], name[96];
    const char *unit;
    int32_t divisor, full_scale;
    int64_t period_ns;
    /* NULL for one that does not exist here. When it fails, it may say why in `absent`. */
    bool (*read)(struct gauge *gauge, int32_t *value);
    char absent[640];

    /* For `read`. */
    char paths[2][512];
    const void *probe;
    void *device;
    int64_t previous[2];
};

typedef ARRAY(struct gauge) gauge_list;

/* False for a size that cannot be right. */
static inline bool gauge_memory(uint64_t size_bytes, int32_t *value)
{
    uint64_t steps = size_bytes / ((1 << 20) / GAUGE_STEPS_A_MIB);
    *value = (int32_t)(steps & INT32_MAX);
    return steps <= INT32_MAX;
}

#endif
