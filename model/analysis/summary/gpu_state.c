/* A GPU's history is a list of changes of state, in blocks that carry the sums so far. An update
 * drops the blocks from the earliest changed slice on, and merges the streams' rows from there. */
#include "model/analysis/summary/gpu_state.h"

#include <stdlib.h>
#include <string.h>

#include "model/trace/merge.h"

enum {
    BLOCK_STEPS = 39,
    STATE_TURNS = UINT8_MAX /* any other state is the number of streams that run */
};

struct block {
    int64_t start_ns;
    struct gpu_state_sum before;
    uint32_t offsets_ns[BLOCK_STEPS]; /* from start_ns; the first is 0 */
    uint8_t states[BLOCK_STEPS], count;
};

struct history {
    ARRAY(struct block) blocks;
    ARRAY(uint32_t) groups; /* one stream for each set that can run at once */
    struct intern *keys;    /* numbered as the groups are */
    int64_t changed_ns;
    bool seen;
};

struct follower {
    uint64_t commits;
    uint32_t group; /* the stream that stands for its set; NO_ID until it has work */
    uint32_t facts; /* what that was decided by */
    uint32_t open, open_in_group;
};

struct gpu_state {
    ARRAY(struct history) gpus;
    ARRAY(struct follower) streams;
    struct merge merge;
    int64_t loaded_ns;
};

struct gpu_state *gpu_state_open(void)
{
    struct gpu_state *gpu_state = calloc(1, sizeof *gpu_state);
    if (gpu_state)
        gpu_state->loaded_ns = TIME_MIN;
    return gpu_state;
}

void gpu_state_close(struct gpu_state *gpu_state)
{
    if (!gpu_state)
        return;
    for (size_t i = 0; i < gpu_state->gpus.count; i++) {
        free(gpu_state->gpus.items[i].blocks.items);
        free(gpu_state->gpus.items[i].groups.items);
        intern_close(gpu_state->gpus.items[i].keys);
    }
    free(gpu_state->gpus.items);
    free(gpu_state->streams.items);
    merge_release(&gpu_state->merge);
    free(gpu_state);
}

/* How many blocks start at or before the time. */
static size_t blocks_until(const struct history *history, int64_t time_ns)
{
    size_t low = 0, high = history->blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (history->blocks.items[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct gpu_state_sum sum_until(const struct block *block, int64_t time_ns)
{
    struct gpu_state_sum sum = block->before;
    int64_t until_ns = time_ns - block->start_ns;
    for (size_t i = 0; i < block->count && block->offsets_ns[i] < until_ns; i++) {
        int64_t end_ns = i + 1 < block->count ? block->offsets_ns[i + 1] : until_ns;
        int64_t length_ns = min_ns(end_ns, until_ns) - block->offsets_ns[i];
        sum.busy_ns += block->states[i] ? length_ns : 0;
        if (block->states[i] == STATE_TURNS)
            sum.turns_ns += length_ns;
        else
            sum.stream_ns += (uint64_t)length_ns * block->states[i];
    }
    return sum;
}

static bool change_state(struct history *history, int64_t time_ns, uint8_t state)
{
    struct gpu_state_sum before = {0};
    if (history->blocks.count > 0) {
        struct block *last = &history->blocks.items[history->blocks.count - 1];
        int64_t offset_ns = time_ns - last->start_ns;
        if (last->states[last->count - 1] == state)
            return true;
        if (last->offsets_ns[last->count - 1] == offset_ns)
            last->count--;
        if (last->count < BLOCK_STEPS && offset_ns <= UINT32_MAX) {
            last->offsets_ns[last->count] = (uint32_t)offset_ns;
            last->states[last->count++] = state;
            return true;
        }
        before = sum_until(last, time_ns);
    }
    history->seen = true;
    return ARRAY_PUSH(history->blocks, (struct block){time_ns, before, {0}, {state}, 1});
}

struct open_counts {
    uint32_t streams, groups;
};

/* A kernel comes up twice, at its start and at its end. False for other work, which is passed over.
 */
static bool take_edge(struct gpu_state *gpu_state, const struct trace *trace,
                      struct open_counts *open)
{
    const struct merge_cursor *next = merge_peek(&gpu_state->merge);
    struct follower *stream = &gpu_state->streams.items[trace->lanes.items[next->at.lane].owner];
    struct follower *group = &gpu_state->streams.items[stream->group];
    bool ends = next->at_end;
    bool starts =
        !ends && kinds_slice_is(trace_label(trace, next->at.slice.label)->kind, SLICE_COMPUTES);
    if (starts && stream->open++ == 0) {
        open->streams++;
        open->groups += group->open_in_group++ == 0;
    } else if (ends && --stream->open == 0) {
        open->streams--;
        open->groups -= --group->open_in_group == 0;
    }
    if (starts)
        merge_revisit(&gpu_state->merge);
    else
        merge_advance(&gpu_state->merge);
    return starts || ends;
}

static bool redo(struct gpu_state *gpu_state, const struct trace *trace, uint32_t gpu)
{
    struct history *history = &gpu_state->gpus.items[gpu];
    int64_t from_ns = TIME_MIN;
    history->blocks.count = blocks_until(history, history->changed_ns);
    if (history->blocks.count > 0) {
        struct block *last = &history->blocks.items[history->blocks.count - 1];
        from_ns = last->start_ns;
        last->count = 1;
        last->states[0] = 0;
    }
    for (size_t s = 0; s < gpu_state->streams.count; s++)
        gpu_state->streams.items[s].open = gpu_state->streams.items[s].open_in_group = 0;
    struct merge *merge = &gpu_state->merge;
    merge_clear(merge);
    if (!merge_add_gpu(merge, trace, gpu, NO_ID, (struct span){from_ns, TIME_MAX}))
        return false;
    struct open_counts open = {0};
    while (merge_peek(merge) && max_ns(merge_time_ns(merge), from_ns) <= trace->loaded_ns) {
        int64_t time_ns = max_ns(merge_time_ns(merge), from_ns);
        bool changed = false;
        while (merge_peek(merge) && merge_time_ns(merge) <= time_ns)
            changed |= take_edge(gpu_state, trace, &open);
        uint32_t running = open.streams < STATE_TURNS ? open.streams : STATE_TURNS - 1;
        if (changed &&
            !change_state(history, time_ns, open.groups > 1 ? STATE_TURNS : (uint8_t)running))
            return false;
    }
    return true;
}

static uint32_t facts_of(const struct trace *trace, const struct stream *stream)
{
    uint32_t mps = trace->processes.items[stream->process].flags & PROCESS_MPS;
    return (stream->green_parent * 31 + stream->gpu) * 2 + mps;
}

/* A fact that comes late, such as MPS, changes who can run with whom for all the past. */
static void forget_stale_groups(struct gpu_state *gpu_state, const struct trace *trace)
{
    bool stale = false;
    for (size_t s = 0; s < gpu_state->streams.count; s++)
        stale |= gpu_state->streams.items[s].group != NO_ID &&
                 gpu_state->streams.items[s].facts != facts_of(trace, &trace->streams.items[s]);
    for (size_t s = 0; stale && s < gpu_state->streams.count; s++)
        gpu_state->streams.items[s].group = NO_ID;
    for (size_t g = 0; stale && g < gpu_state->gpus.count; g++) {
        gpu_state->gpus.items[g].groups.count = 0;
        intern_close(gpu_state->gpus.items[g].keys);
        gpu_state->gpus.items[g].keys = NULL;
        gpu_state->gpus.items[g].changed_ns = TIME_MIN;
    }
}

/* NO_ID when memory runs out. */
static uint32_t join_group(struct history *history, const struct trace *trace, uint32_t stream)
{
    uint64_t key = trace_sharing_key(trace, stream);
    if (!ARRAY_RESERVE(history->groups, history->groups.count + 1) ||
        (!history->keys && !(history->keys = intern_open())))
        return NO_ID;
    uint32_t at = intern_add(history->keys, &key, sizeof key);
    if (at == history->groups.count)
        history->groups.items[history->groups.count++] = stream;
    return at == NO_ID ? NO_ID : history->groups.items[at];
}

static bool follow(struct gpu_state *gpu_state, const struct trace *trace, uint32_t id)
{
    const struct stream *stream = &trace->streams.items[id];
    if (stream->lane == NO_ID || stream->gpu == NO_ID)
        return true;
    const struct lane *lane = &trace->lanes.items[stream->lane];
    struct history *history = &gpu_state->gpus.items[stream->gpu];
    struct follower *follower = &gpu_state->streams.items[id];
    if (follower->group == NO_ID && (follower->group = join_group(history, trace, id)) == NO_ID)
        return false;
    follower->facts = facts_of(trace, stream);
    if (gpu_state->loaded_ns == TIME_MAX && lane->commits != follower->commits)
        history->changed_ns = lane->commits == follower->commits + 1
                                  ? min_ns(history->changed_ns, lane->changed_from_ns)
                                  : TIME_MIN;
    follower->commits = lane->commits;
    return true;
}

static void trim(struct history *history, int64_t time_ns)
{
    size_t dropped = blocks_until(history, time_ns);
    if (dropped-- < 2)
        return;
    history->blocks.count -= dropped;
    memmove(history->blocks.items, history->blocks.items + dropped,
            history->blocks.count * sizeof(struct block));
}

bool gpu_state_update(struct gpu_state *gpu_state, const struct trace *trace)
{
    while (gpu_state->gpus.count < trace->gpus.count)
        if (!ARRAY_PUSH(gpu_state->gpus, (struct history){0}))
            return false;
    while (gpu_state->streams.count < trace->streams.count)
        if (!ARRAY_PUSH(gpu_state->streams, (struct follower){.group = NO_ID}))
            return false;
    /* A file that is loading was whole up to loaded_ns, however many commits came since. */
    for (size_t g = 0; g < gpu_state->gpus.count; g++)
        gpu_state->gpus.items[g].changed_ns = gpu_state->loaded_ns;
    forget_stale_groups(gpu_state, trace);
    for (uint32_t s = 0; s < trace->streams.count; s++)
        if (!follow(gpu_state, trace, s))
            return false;
    for (uint32_t g = 0; g < gpu_state->gpus.count; g++) {
        if (gpu_state->gpus.items[g].changed_ns != TIME_MAX && !redo(gpu_state, trace, g))
            return false;
        trim(&gpu_state->gpus.items[g], trace->window.from_ns);
    }
    gpu_state->loaded_ns = trace->loaded_ns;
    return true;
}

bool gpu_state_seen(const struct gpu_state *gpu_state, uint32_t gpu)
{
    return gpu < gpu_state->gpus.count && gpu_state->gpus.items[gpu].seen;
}

bool gpu_state_contended(const struct gpu_state *gpu_state, uint32_t gpu)
{
    return gpu < gpu_state->gpus.count && gpu_state->gpus.items[gpu].groups.count > 1;
}

static struct gpu_state_sum sum_at(const struct history *history, int64_t time_ns)
{
    size_t count = blocks_until(history, time_ns);
    return count ? sum_until(&history->blocks.items[count - 1], time_ns)
                 : history->blocks.items[0].before;
}

struct gpu_state_sum gpu_state_sum(const struct gpu_state *gpu_state, uint32_t gpu,
                                   struct span span)
{
    if (gpu >= gpu_state->gpus.count || gpu_state->gpus.items[gpu].blocks.count == 0 ||
        span.to_ns <= span.from_ns)
        return (struct gpu_state_sum){0};
    struct gpu_state_sum from = sum_at(&gpu_state->gpus.items[gpu], span.from_ns);
    struct gpu_state_sum to = sum_at(&gpu_state->gpus.items[gpu], span.to_ns);
    return (struct gpu_state_sum){to.busy_ns - from.busy_ns, to.turns_ns - from.turns_ns,
                                  to.stream_ns - from.stream_ns};
}

struct span gpu_state_gap(const struct gpu_state *gpu_state, uint32_t gpu, int64_t time_ns,
                          int64_t least_ns, int direction)
{
    const struct history *history = &gpu_state->gpus.items[gpu];
    size_t at = blocks_until(history, time_ns), count = history->blocks.count;
    for (at -= at > 0; at < count; at += (size_t)direction) {
        const struct block *block = &history->blocks.items[at];
        bool last = at + 1 == count;
        if (!last && (block[1].start_ns - block->start_ns) -
                             (block[1].before.busy_ns - block->before.busy_ns) <
                         least_ns)
            continue;
        for (size_t n = 0; n < block->count; n++) {
            size_t i = direction > 0 ? n : (size_t)block->count - 1 - n;
            bool inner = i + 1 < block->count;
            if (block->states[i] != 0 || (last && !inner))
                continue;
            struct span gap = {block->start_ns + block->offsets_ns[i],
                               inner ? block->start_ns + block->offsets_ns[i + 1]
                                     : block[1].start_ns};
            if (span_length_ns(gap) >= least_ns &&
                (direction > 0 ? gap.from_ns > time_ns : gap.to_ns <= time_ns))
                return gap;
        }
    }
    return (struct span){0};
}

size_t gpu_state_memory_bytes(const struct gpu_state *gpu_state)
{
    size_t bytes = 0;
    for (size_t i = 0; i < gpu_state->gpus.count; i++)
        bytes += gpu_state->gpus.items[i].blocks.count * sizeof(struct block);
    return bytes;
}
