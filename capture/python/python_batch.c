/* The batch's memory. */
#include "capture/python/python_batch.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BATCH_BYTES = 8 << 20
};

uint32_t python_batch_add_text(struct python_batch *batch, const char *text)
{
    size_t place = batch->text.count, size_bytes = strlen(text) + 1;
    if (!ARRAY_RESERVE(batch->text, place + size_bytes)) {
        batch->failed = true;
        return 0;
    }
    memcpy(batch->text.items + place, text, size_bytes);
    batch->text.count += size_bytes;
    return (uint32_t)place;
}

bool python_batch_is_full(const struct python_batch *batch)
{
    return batch->failed || batch->ticks.count * sizeof *batch->ticks.items +
                                    batch->changes.count * sizeof *batch->changes.items +
                                    batch->frames.count * sizeof *batch->frames.items +
                                    batch->text.count >
                                MOST_BATCH_BYTES;
}

void python_batch_clear(struct python_batch *batch)
{
    batch->ticks.count = batch->changes.count = batch->frames.count = batch->text.count = 0;
    batch->stack_count = batch->torn_count = 0;
}

void python_batch_release(struct python_batch *batch)
{
    free(batch->ticks.items);
    free(batch->changes.items);
    free(batch->frames.items);
    free(batch->text.items);
    *batch = (struct python_batch){0};
}
