/* Each update reads only the slices that are new since the last. */
#include "model/analysis/summary/thread_digest.h"

#include <stdlib.h>

#include "model/analysis/threads/states.h"

enum {
    TRUNK_PROBES = 32,
    TRUNK_OUTLIERS = TRUNK_PROBES / 8
};

struct digested_thread {
    struct thread_traits traits;
    state_sums sums;
    uint64_t commits[LANE_KINDS];
    uint64_t stacks_read, trunk_due; /* counts of slices */
};

struct thread_digest {
    const struct trace *trace;
    ARRAY(struct digested_thread) threads;
    struct stack_memo memo;
    int64_t loaded_ns;
};

static const struct digested_thread fresh = {
    .traits = {.woke_ns = TIME_MIN, .fed_ns = TIME_MIN, .collected_ns = TIME_MIN}};

struct thread_digest *thread_digest_open(const struct trace *trace)
{
    struct thread_digest *digest = malloc(sizeof *digest);
    if (digest)
        *digest = (struct thread_digest){.trace = trace, .loaded_ns = TIME_MIN};
    return digest;
}

void thread_digest_close(struct thread_digest *digest)
{
    if (!digest)
        return;
    for (size_t i = 0; i < digest->threads.count; i++)
        free(digest->threads.items[i].sums.items);
    free(digest->threads.items);
    stack_paths_release(&digest->memo);
    free(digest);
}

/* From when the lane's slices may be new; TIME_MAX if none is. */
static int64_t take_change_ns(struct thread_digest *digest, uint32_t thread, enum lane_kind kind)
{
    uint32_t id = digest->trace->threads.items[thread].lanes[kind];
    if (id == NO_ID)
        return TIME_MAX;
    const struct lane *lane = &digest->trace->lanes.items[id];
    uint64_t *seen = &digest->threads.items[thread].commits[kind], commits = lane->commits - *seen;
    *seen = lane->commits;
    if (commits <= 1)
        return commits == 0 ? TIME_MAX : lane->changed_from_ns;
    /* A file that is loading was whole up to loaded_ns, however many commits came since. */
    return digest->loaded_ns == TIME_MAX ? TIME_MIN : digest->loaded_ns;
}

static void read_waits(struct thread_digest *digest, uint32_t thread, int64_t from_ns)
{
    const struct trace *trace = digest->trace;
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    struct thread_traits *traits = &digest->threads.items[thread].traits;
    uint32_t tid = WAKER_UNKNOWN, waker = NO_ID;
    for (size_t i = row ? row_starting_from(row, from_ns) : 0; row && i < row_count(row); i++) {
        struct slice wait = row_slice(row, i);
        const struct label *label = trace_label(trace, wait.label);
        enum run_state state = slice_descriptors[label->kind].state;
        if (state == STATE_RUNNING || state == STATE_CORE || state == STATE_GIL ||
            state == STATE_SLEEP || wait.arg == WAKER_INTERRUPT || (label->flags & LABEL_CUT_END))
            continue;
        traits->fed_ns = max_ns(traits->fed_ns, wait.end_ns);
        if (wait.arg != tid)
            waker = states_waker(trace, thread, wait);
        tid = wait.arg;
        if (waker != NO_ID) {
            int64_t *woke_ns = &digest->threads.items[waker].traits.woke_ns;
            *woke_ns = max_ns(*woke_ns, wait.end_ns);
        }
    }
}

static void read_collections(struct thread_digest *digest, uint32_t thread, int64_t from_ns)
{
    const struct trace *trace = digest->trace;
    const struct lane *lane = &trace->lanes.items[trace->threads.items[thread].lanes[LANE_GIL]];
    int64_t *collected_ns = &digest->threads.items[thread].traits.collected_ns;
    for (size_t r = 0; r < lane->rows.count; r++) {
        const struct row *row = lane->rows.items[r];
        for (size_t i = row_starting_from(row, from_ns); i < row_count(row); i++)
            if (trace_label(trace, row_slice(row, i).label)->kind == SLICE_GC)
                *collected_ns = max_ns(*collected_ns, row_slice(row, i).end_ns);
    }
}

/* Whether nearly all of the labels' paths are the same down to that depth. */
static bool mostly_share(struct thread_digest *digest, const uint32_t labels[TRUNK_PROBES],
                         uint32_t depth)
{
    int64_t keys[TRUNK_PROBES];
    for (size_t i = 0; i < TRUNK_PROBES; i++) {
        struct stack_path path = thread_digest_path(digest, labels[i]);
        keys[i] = depth < path.count ? (int64_t)path.steps[depth].key : -1;
    }
    for (size_t i = 0; i <= TRUNK_OUTLIERS; i++) {
        size_t others = 0;
        for (size_t k = 0; k < TRUNK_PROBES; k++)
            others += keys[k] != keys[i];
        if (keys[i] >= 0 && others <= TRUNK_OUTLIERS)
            return true;
    }
    return false;
}

static uint32_t find_trunk(struct thread_digest *digest, const struct row *row)
{
    uint32_t labels[TRUNK_PROBES], trunk = 0;
    int64_t first_ns = row_slice(row, 0).start_ns;
    int64_t step_ns = (row_end_ns(row) - first_ns) / TRUNK_PROBES;
    for (int64_t i = 0; i < TRUNK_PROBES; i++) {
        size_t at = row_open_from(row, first_ns + i * step_ns + step_ns / 2);
        labels[i] = row_slice(row, at - (at == row_count(row))).label;
    }
    while (mostly_share(digest, labels, trunk))
        trunk++;
    return trunk;
}

static void read_stacks(struct thread_digest *digest, uint32_t thread, int64_t from_ns)
{
    const struct row *row = trace_thread_row(digest->trace, thread, LANE_STACKS);
    struct digested_thread *digested = &digest->threads.items[thread];
    struct thread_traits *traits = &digested->traits;
    if (!row)
        return;
    for (size_t i = row_starting_from(row, from_ns); i < row_count(row); i++) {
        struct stack_path path = thread_digest_path(digest, row_slice(row, i).label);
        traits->own_code |= path.own;
        traits->library_code |=
            !path.own && path.count > 0 && !trace_frame(digest->trace, path.steps[0].link)->module;
        traits->own_depth = (uint32_t)max_ns(traits->own_depth, path.count);
        if (path.count > 0 && (traits->least_depth == 0 || path.count < traits->least_depth))
            traits->least_depth = path.count;
        traits->depth = (uint32_t)max_ns(traits->depth, path.count + path.calls_library);
        digested->stacks_read++;
    }
    /* Ever more seldom, so that a live screen's rows hold still. */
    if (digested->stacks_read >= digested->trunk_due) {
        digested->trunk_due = digested->stacks_read + digested->stacks_read / 2;
        traits->trunk = find_trunk(digest, row);
    }
}

static bool update_thread(struct thread_digest *digest, uint32_t thread)
{
    int64_t states_ns = take_change_ns(digest, thread, LANE_STATE);
    int64_t calls_ns = take_change_ns(digest, thread, LANE_CALLS);
    int64_t stacks_ns = take_change_ns(digest, thread, LANE_STACKS);
    int64_t gil_ns = take_change_ns(digest, thread, LANE_GIL);
    if (states_ns != TIME_MAX)
        read_waits(digest, thread, states_ns);
    if (stacks_ns != TIME_MAX)
        read_stacks(digest, thread, stacks_ns);
    if (gil_ns != TIME_MAX)
        read_collections(digest, thread, gil_ns);
    return state_sums_update(&digest->threads.items[thread].sums, digest->trace, thread,
                             min_ns(states_ns, calls_ns));
}

bool thread_digest_update(struct thread_digest *digest)
{
    while (digest->threads.count < digest->trace->threads.count)
        if (!ARRAY_PUSH(digest->threads, fresh))
            return false;
    for (uint32_t thread = 0; thread < digest->threads.count; thread++)
        if (!update_thread(digest, thread))
            return false;
    digest->loaded_ns = digest->trace->loaded_ns;
    return !digest->memo.failed;
}

/* Recording can add a thread between two updates. */
static const struct digested_thread *digested_of(const struct thread_digest *digest,
                                                 uint32_t thread)
{
    return thread < digest->threads.count ? &digest->threads.items[thread] : &fresh;
}

const struct thread_traits *thread_digest_traits(const struct thread_digest *digest,
                                                 uint32_t thread)
{
    return &digested_of(digest, thread)->traits;
}

struct state_times thread_digest_states(const struct thread_digest *digest, uint32_t thread,
                                        struct span span)
{
    return state_sums_in(&digested_of(digest, thread)->sums, digest->trace, thread, span);
}

struct stack_path thread_digest_path(struct thread_digest *digest, uint32_t label)
{
    return stack_paths_find(&digest->memo, digest->trace, label);
}

size_t thread_digest_memory_bytes(const struct thread_digest *digest)
{
    size_t bytes = digest->threads.capacity * sizeof *digest->threads.items +
                   stack_paths_memory_bytes(&digest->memo);
    for (size_t i = 0; i < digest->threads.count; i++)
        bytes += digest->threads.items[i].sums.count * sizeof(struct state_checkpoint);
    return bytes;
}
