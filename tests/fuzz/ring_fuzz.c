/* The input is what a hostile target leaves in its pool: the heads of a few blocks, and their
 * records. It is read twice, as a recorder that polls would. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/decode/decode.h"
#include "capture/decode/decode_ranges.h"
#include "model/base/clock.h"
#include "tests/fuzz/loading.h"

enum {
    BLOCKS = 4,
    MAX_PIECE_BYTES = 2048
};

/* Each block's piece is its length in one byte of 8-byte words, and then its bytes. */
static void lay(struct wire_memory *memory, const uint8_t **bytes, size_t *count)
{
    for (size_t i = 0; i<BLOCKS && * count> 0; i++) {
        size_t size = (size_t) * (*bytes)++ * 8;
        size = size < --*count ? size : *count;
        memcpy(&memory->blocks[i], *bytes, size);
        memory->control.taken[0] |= 1U << i;
        *bytes += size;
        *count -= size;
    }
}

static void check(const struct trace *trace)
{
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        for (size_t r = 0; r < lane->rows.count; r++) {
            for (size_t at = 0; at < row_count(lane->rows.items[r]); at++) {
                struct slice slice = row_slice(lane->rows.items[r], at);
                assert(slice.start_ns <= slice.end_ns && slice.end_ns <= 2 * SECOND_NS);
                assert(slice.label < trace_label_count(trace));
                assert(trace_label(trace, slice.label)->stream <= trace->streams.count);
            }
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static struct wire_memory *memory;
    static struct pool pool = {.block_count = WIRE_LEAST_BLOCKS};
    if (!memory)
        memory = mmap(NULL, wire_size_bytes(WIRE_LEAST_BLOCKS), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(memory != MAP_FAILED);
    memset(pool.read_bytes, 0, BLOCKS * sizeof *pool.read_bytes);
    for (size_t i = 0; i < BLOCKS; i++)
        memset(&memory->blocks[i], 0, MAX_PIECE_BYTES);
    memory->control.taken[0] = 0;
    memory->control.next_sequence = 1000;

    struct trace *trace = trace_open();
    assert(trace);
    trace->window = (struct span){0, SECOND_NS};
    struct decoder *decoder = decode_open(trace, trace_add_process(trace, getpid()), 0);
    bool opened = decoder && decode_with_stacks(decoder, &memory->control.sites, 0);
    assert(opened);
    decoder->now_ns = SECOND_NS;
    for (int round = 0; round < 2; round++) {
        pool_bytes copy = {0};
        lay(memory, &bytes, &count);
        pool_read(&pool, memory, &copy);
        decode_runs(decoder, copy.items, copy.count);
        free(copy.items);
        decode_ranges_show_open(decoder, SECOND_NS);
        assert(trace_commit(trace));
    }
    decode_ranges_cut(decoder, SECOND_NS);
    assert(trace_commit(trace));
    check(trace);
    decode_close(decoder);
    trace_close(trace);
    return 0;
}
