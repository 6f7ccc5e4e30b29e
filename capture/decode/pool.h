/* The reading half of an agent's pool. The target can write anything there at any time, so each
 * figure is read once and checked, and records are copied out before anything looks at them. */
#ifndef DSTOP_CAPTURE_DECODE_POOL_H
#define DSTOP_CAPTURE_DECODE_POOL_H

#include "capture/protocol/wire.h"
#include "model/base/array.h"

/* In the copy, each run of one thread's records follows one of these. */
struct pool_run {
    int32_t tid;
    uint32_t size_bytes;
};

typedef ARRAY(unsigned char) pool_bytes;

/* Starts as all zeros, but for the count, for each window. */
struct pool {
    uint32_t block_count;
    uint32_t read_bytes[WIRE_MOST_BLOCKS];
    struct pool_entry {
        uint64_t sequence;
        uint32_t block;
    } order[WIRE_MOST_BLOCKS];
};

/* Appends what is new, each thread's records in order, and frees the blocks that are finished. */
void pool_read(struct pool *pool, struct wire_memory *memory, pool_bytes *copy);

#endif
