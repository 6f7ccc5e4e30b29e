/* A stretch passes three steps: the joining of retries, the thinning, and its label. */
#include "capture/sched/state_lane.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A thread that wants the GIL wakes every 5 ms, asks for it, and sleeps again. */
#define RETRY_WAIT_NS (4900 * US_NS)
#define RETRY_RUN_NS (200 * US_NS)
#define WINDOW_NS (100 * MS_NS)
#define THINNED_NS MS_NS
#define DESCRIPTOR_KEPT_NS SECOND_NS

enum {
    SLICES_IN_WINDOW_MOST = 500,
    FUTEXES_MOST = 4096, /* each makes labels, which a live trace keeps for good */
};

static bool waits_for_gil(const struct state_lanes *lanes, const struct stretch *stretch)
{
    return stretch->phase == PHASE_BLOCKED &&
           blocking_argument_of(stretch->blocking) == BLOCKING_FUTEX &&
           stretch->blocking.argument - lanes->gil_address < lanes->gil_bytes;
}

static bool is_gpu_path(const char *path)
{
    return strstr(path, "/dev/nvidia") == path || strstr(path, "/dev/nvgpu/") == path ||
           (strstr(path, "/dev/nvhost-") == path && strstr(path, "-gpu"));
}

static bool waits_for_gpu(struct state_lanes *lanes, const struct stretch *stretch)
{
    if (blocking_argument_of(stretch->blocking) != BLOCKING_DESCRIPTOR)
        return false;
    uint64_t fd = stretch->blocking.argument;
    size_t slot = fd % STATE_LANE_CACHED;
    if (lanes->descriptors[slot].fd != fd ||
        stretch->span.to_ns - lanes->descriptors[slot].read_ns > DESCRIPTOR_KEPT_NS) {
        char link[64], path[64] = "";
        snprintf(link, sizeof link, "/proc/%d/fd/%u", lanes->pid, (unsigned)fd);
        /* Where the process has ended, the last answer stands. */
        if (readlink(link, path, sizeof path - 1) > 0 || lanes->descriptors[slot].fd != fd)
            lanes->descriptors[slot].is_gpu = is_gpu_path(path);
        lanes->descriptors[slot].fd = fd;
        lanes->descriptors[slot].read_ns = stretch->span.to_ns;
    }
    return lanes->descriptors[slot].is_gpu;
}

static enum slice_kind kind_of(struct state_lanes *lanes, const struct stretch *stretch)
{
    if (stretch->phase != PHASE_BLOCKED)
        return stretch->phase == PHASE_RUNNING ? SLICE_RUNNING : SLICE_WAIT_CORE;
    if (waits_for_gil(lanes, stretch))
        return SLICE_WAIT_GIL;
    return waits_for_gpu(lanes, stretch) ? SLICE_WAIT_GPU : blocking_kind(stretch->blocking);
}

/* From 1, in order of first sight, so that a capture holds no address. */
static uint32_t number_futex(struct state_lanes *lanes, uint64_t address)
{
    if (!lanes->futexes && !(lanes->futexes = intern_open()))
        return 0;
    return 1 + (intern_count(lanes->futexes) < FUTEXES_MOST
                    ? intern_add(lanes->futexes, &address, sizeof address)
                    : intern_find(lanes->futexes, &address, sizeof address));
}

static uint32_t label_of(struct state_lanes *lanes, const struct stretch *stretch)
{
    enum slice_kind kind = kind_of(lanes, stretch);
    struct blocking blocking =
        stretch->phase == PHASE_BLOCKED ? stretch->blocking : (struct blocking){0};
    uint64_t futex = blocking_argument_of(blocking) != BLOCKING_FUTEX ? 0
                     : kind == SLICE_WAIT_GIL                         ? lanes->gil_address
                                                                      : blocking.argument;
    const uint64_t key[] = {futex,
                            (uint64_t)kind << 32 | (uint64_t)stretch->flags << 16 | blocking.call};
    size_t slot = ((key[0] ^ key[1]) * UINT64_C(0x9e3779b97f4a7c15) >> 48) % STATE_LANE_CACHED;
    if (memcmp(lanes->labels[slot].key, key, sizeof key) != 0) {
        struct label label = {.kind = (uint16_t)kind,
                              .name = trace_add_text(lanes->trace, blocking_name(blocking)),
                              .event = futex ? number_futex(lanes, futex) : 0,
                              .flags = stretch->flags};
        memcpy(lanes->labels[slot].key, key, sizeof key);
        lanes->labels[slot].label = trace_add_label(lanes->trace, &label);
    }
    return lanes->labels[slot].label;
}

static void add_slice(struct state_lanes *lanes, struct state_lane *lane,
                      const struct stretch *stretch)
{
    /* A timer never lets go of the GIL: it fell free while the thread was awake. */
    bool timed_out = stretch->waker == WAKER_INTERRUPT && waits_for_gil(lanes, stretch);
    trace_add_slice(lanes->trace, trace_lane(lanes->trace, LANE_STATE, lane->thread),
                    (struct slice){stretch->span.from_ns - lanes->zero_ns,
                                   stretch->span.to_ns - lanes->zero_ns, label_of(lanes, stretch),
                                   timed_out ? WAKER_UNKNOWN : stretch->waker});
    lane->written++;
}

static void add_skipped(struct state_lanes *lanes, struct state_lane *lane)
{
    if (span_length_ns(lane->skipped.span) > 0)
        add_slice(lanes, lane, &lane->skipped);
    lane->skipped = (struct stretch){0};
}

/* Past the budget, the state at the end of each millisecond stands for all of it. */
static void thin(struct state_lanes *lanes, struct state_lane *lane, struct stretch stretch)
{
    if (stretch.span.from_ns - lane->window_ns >= WINDOW_NS) {
        lane->window_ns = stretch.span.from_ns;
        lane->written = 0;
    }
    bool brief = lane->written >= SLICES_IN_WINDOW_MOST &&
                 span_length_ns(stretch.span) < THINNED_NS &&
                 !(stretch.flags & (LABEL_CUT_START | LABEL_CUT_END));
    if (!brief || lane->skipped.span.to_ns != stretch.span.from_ns)
        add_skipped(lanes, lane);
    if (!brief) {
        add_slice(lanes, lane, &stretch);
        return;
    }
    if (span_length_ns(lane->skipped.span) > 0) {
        stretch.span.from_ns = lane->skipped.span.from_ns;
        stretch.flags |= LABEL_SAMPLED;
        lanes->thinned = true;
    }
    lane->skipped = stretch;
    if (span_length_ns(stretch.span) >= THINNED_NS)
        add_skipped(lanes, lane);
}

static void release_held(struct state_lanes *lanes, struct state_lane *lane)
{
    for (size_t i = 0; i < lane->held_count; i++)
        thin(lanes, lane, lane->held[i]);
    lane->held_count = 0;
}

/* Whether what is held, and then this, can still be one retry. */
static bool may_be_retry(const struct state_lane *lane, const struct stretch *stretch)
{
    int64_t ran_ns = stretch->phase == PHASE_RUNNING ? span_length_ns(stretch->span) : 0;
    for (size_t i = 1; i < lane->held_count; i++)
        ran_ns += lane->held[i].phase == PHASE_RUNNING ? span_length_ns(lane->held[i].span) : 0;
    return stretch->phase != PHASE_BLOCKED && ran_ns < RETRY_RUN_NS &&
           lane->held_count < STATE_LANE_HELD;
}

void state_lane_put(struct state_lanes *lanes, struct state_lane *lane, struct stretch stretch)
{
    if (span_length_ns(stretch.span) == 0)
        return;
    bool gil = waits_for_gil(lanes, &stretch);
    bool timed_out =
        gil && !(stretch.flags & LABEL_CUT_END) &&
        (stretch.waker == WAKER_INTERRUPT ||
         (stretch.waker == WAKER_UNKNOWN &&
          (stretch.flags & LABEL_CUT_START || span_length_ns(stretch.span) >= RETRY_WAIT_NS)));
    if (lane->held_count > 0 &&
        lane->held[lane->held_count - 1].span.to_ns == stretch.span.from_ns) {
        if (gil) {
            stretch.span.from_ns = lane->held[0].span.from_ns;
            stretch.flags |= lane->held[0].flags;
            lane->held_count = 0;
        } else if (may_be_retry(lane, &stretch)) {
            lane->held[lane->held_count++] = stretch;
            return;
        }
    }
    release_held(lanes, lane);
    if (timed_out)
        lane->held[lane->held_count++] = stretch;
    else
        thin(lanes, lane, stretch);
}

void state_lane_flush(struct state_lanes *lanes, struct state_lane *lane)
{
    release_held(lanes, lane);
    add_skipped(lanes, lane);
}

int64_t state_lane_held_ns(const struct state_lane *lane)
{
    if (span_length_ns(lane->skipped.span) > 0)
        return lane->skipped.span.from_ns;
    return lane->held_count > 0 ? lane->held[0].span.from_ns : TIME_MAX;
}

void state_lanes_release(struct state_lanes *lanes)
{
    intern_close(lanes->futexes);
}
