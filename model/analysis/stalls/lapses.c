/* A long gap is left out if it is start-up or tear-down, or if the work only went elsewhere. */
#include "model/analysis/stalls/lapses.h"

#include <string.h>

#include "model/analysis/stalls/rhythm.h"
#include "model/trace/links.h"

/* A program that starts in the recording is warm once it has kept its beat for this long. Warm-up
 * rounds are shorter, and so are the calm moments while other threads load. One that never has such
 * a stretch is warm after the longer time. */
#define WARM_NS SECOND_NS
#define LONGEST_START_NS (2 * SECOND_NS)
/* After a late attach, CUPTI starts within this time. */
#define ATTACHED_NS (50 * MS_NS)
/* A faster loop with no ranges is a poll or a part of a frame, and a slower one is upkeep. */
#define LOOP_LEAST_NS (2 * MS_NS)
#define LOOP_MOST_NS (250 * MS_NS)

enum {
    ATTACHED_GAPS = 2,
    /* Frames that must follow a gap, in a program that ends, for that not to be its tear-down. */
    RESUMED_GAPS = 3,
    NORMAL_FRAMES = 8,
    FREQUENT_LEAST = 3,
    FREQUENT_PARTS = 4
};

struct sifting {
    const struct trace *trace;
    uint32_t process;
    const pulses *list;
    lapses *found;
    int64_t warm_ns; /* before this, some of its stages were still starting */
    bool ends;       /* the process, in the recording */
};

static bool judge_from(pulses *list, size_t first, int64_t bound_ns)
{
    bool any = false;
    for (struct pulse *pulse = list->items + first; first < list->count; first++, pulse++) {
        if (bound_ns > 0)
            rhythm_judge_by(pulse, bound_ns);
        else
            rhythm_judge(pulse);
        if (pulse->kind == PULSE_LOOP &&
            (pulse->usual_ns < LOOP_LEAST_NS || pulse->usual_ns > LOOP_MOST_NS))
            pulse->usual_ns = pulse->bar_ns = 0;
        any |= pulse->usual_ns > 0;
    }
    return any;
}

bool lapses_gather(const struct trace *trace, uint32_t process, struct span span,
                   const struct analysis *analysis, int64_t bound_ns, pulses *list)
{
    pulse_release(list);
    if (!pulse_add_stages(trace, process, span, list) || !pulse_add_models(analysis, process, list))
        return false;
    size_t named = list->count;
    if (named == 0 || !judge_from(list, 0, bound_ns)) {
        if (!pulse_add_loops(trace, process, span, list))
            return false;
        if (list->count > named)
            judge_from(list, named, bound_ns);
    }
    return true;
}

static bool is_normal(const struct pulse *pulse, size_t at)
{
    return pulse->beats.items[at].follows && at > 0 && rhythm_gap_ns(pulse, at) <= pulse->bar_ns;
}

static bool starts_in_view(const struct sifting *sifting, const struct pulse *pulse)
{
    const struct trace *trace = sifting->trace;
    return trace->origin != ORIGIN_DSTOP
               ? pulse->known.from_ns - WARM_NS <= trace->window.from_ns
               : pulse->known.from_ns - WARM_NS <=
                     trace->processes.items[sifting->process].life.from_ns;
}

/* The first beat after start-up or the attach; their count if there is none. */
static size_t warm_from(const struct sifting *sifting, const struct pulse *pulse, int64_t warm_ns)
{
    const struct pulse_beat *beats = pulse->beats.items;
    bool starts = starts_in_view(sifting, pulse);
    size_t gaps = 0;
    int64_t kept_ns = 0;
    for (size_t at = 1; at < pulse->beats.count; at++) {
        bool broken = beats[at].follows && !is_normal(pulse, at);
        gaps = broken ? 0 : gaps + 1;
        kept_ns = broken ? 0 : kept_ns + rhythm_gap_ns(pulse, at);
        bool settled =
            kept_ns >= warm_ns || beats[at].time_ns - beats[0].time_ns >= LONGEST_START_NS;
        if (starts ? gaps >= RHYTHM_LEAST_GAPS && settled
                   : gaps >= ATTACHED_GAPS && kept_ns >= ATTACHED_NS)
            return at;
    }
    return pulse->beats.count;
}

/* The stages that start together are warm together, or one would tell of another's start-up. */
static int64_t process_warm_ns(const struct sifting *sifting)
{
    const struct pulse *all = sifting->list->items;
    int64_t first_ns = TIME_MAX, warm_ns = TIME_MIN;
    for (size_t i = 0; i < sifting->list->count; i++)
        if (all[i].bar_ns > 0)
            first_ns = min_ns(first_ns, all[i].beats.items[0].time_ns);
    for (size_t i = 0; i < sifting->list->count; i++) {
        if (all[i].bar_ns == 0 || !starts_in_view(sifting, &all[i]))
            continue;
        size_t warm = warm_from(sifting, &all[i], WARM_NS);
        if (warm < all[i].beats.count &&
            all[i].beats.items[warm].time_ns - first_ns < LONGEST_START_NS + WARM_NS)
            warm_ns = max_ns(warm_ns, all[i].beats.items[warm].time_ns);
    }
    return warm_ns;
}

/* The normal frames that end at a beat, or before the slow ones that do. */
static struct contrast contrast_before(const struct pulse *pulse, size_t last, struct span odd)
{
    while (last > 1 && !is_normal(pulse, last))
        last--;
    size_t first = last - 1;
    while (first > 0 && last - first < NORMAL_FRAMES && is_normal(pulse, first))
        first--;
    const struct pulse_beat *beats = pulse->beats.items;
    struct span normal = {beats[first].time_ns, beats[last].time_ns};
    /* By their time, since frames that rush after an earlier stall do not wait as usual. */
    int64_t frames = (span_length_ns(normal) + pulse->usual_ns / 2) / pulse->usual_ns;
    return (struct contrast){odd, normal, max_ns(frames, 1)};
}

static size_t beats_within(const struct pulse *pulse, struct span span)
{
    return pulse_from(pulse, span.to_ns) - pulse_from(pulse, span.from_ns + 1);
}

static bool kept_its_beat(const struct pulse *pulse, struct span span)
{
    size_t first = pulse_from(pulse, span.from_ns + 1), end = pulse_from(pulse, span.to_ns);
    const struct pulse_beat *beats = pulse->beats.items;
    int64_t most_ns = min_ns(max_ns(pulse->bar_ns, 2 * pulse->usual_ns), span_length_ns(span) / 2);
    if (first >= end || beats[first].time_ns - span.from_ns > most_ns ||
        span.to_ns - beats[end - 1].time_ns > most_ns)
        return false;
    for (size_t at = first + 1; at < end; at++)
        if (beats[at].time_ns - beats[at - 1].time_ns > most_ns)
            return false;
    return true;
}

/* Other workers took its frames; or its thread went on with other stages, as when a detector runs
 * only while something moves. An element that gets no buffers is late whatever its thread does. */
static bool went_elsewhere(const struct sifting *sifting, const struct pulse *pulse,
                           struct contrast contrast)
{
    struct span gap = contrast.odd;
    bool element = pulse->kind == PULSE_ELEMENT || pulse->kind == PULSE_SINK;
    double taken = 0;
    for (size_t i = 0; pulse->thread != NO_ID && i < sifting->list->count; i++) {
        const struct pulse *other = &sifting->list->items[i];
        if (other == pulse || other->thread == NO_ID || other->beats.count == 0)
            continue;
        if (other->thread == pulse->thread && !element && !pulse->scheduled &&
            (other->usual_ns > 0 || other->kind == PULSE_RANGE) && kept_its_beat(other, gap))
            return true;
        if (other->stage != pulse->stage || pulse->stage == NO_ID)
            continue;
        /* One frame more than before may only be the phase. */
        double before = (double)beats_within(other, contrast.normal);
        double due = (before + (before > 0)) * (double)span_length_ns(gap) /
                     (double)max_ns(span_length_ns(contrast.normal), 1);
        double extra = (double)beats_within(other, gap) - due - (before > 0);
        taken += extra > 0 ? extra : 0;
    }
    return taken * 2 >= (double)span_length_ns(gap) / (double)pulse->usual_ns - 1 && taken > 0;
}

/* Whether the thread is in a range that began with the span, and fills most of it. */
static bool begins_in(const struct trace *trace, uint32_t thread, enum lane_kind kind,
                      struct span span)
{
    uint32_t id = thread == NO_ID ? NO_ID : trace->threads.items[thread].lanes[kind];
    const struct lane *lane = id == NO_ID ? NULL : &trace->lanes.items[id];
    for (size_t i = 0; lane && i < lane->open.count; i++)
        if (lane->open.items[i].start_ns == span.from_ns)
            return true;
    for (size_t depth = 0; lane && depth < lane->rows.count; depth++) {
        const struct row *row = lane->rows.items[depth];
        size_t at = row_starting_from(row, span.from_ns);
        if (at < row_count(row) && row_slice(row, at).start_ns == span.from_ns &&
            row_slice(row, at).end_ns >= span.to_ns - span_length_ns(span) / 2)
            return true;
    }
    return false;
}

static bool is_inside(const struct trace *trace, uint32_t thread, struct span span)
{
    return begins_in(trace, thread, LANE_RANGES, span) ||
           begins_in(trace, thread, LANE_SPANS, span);
}

/* Of a pool of workers: the one that was slow with the last frame, or else the one with the next.
 */
static uint32_t held_thread(const struct trace *trace, const struct pulse *pulse, size_t before,
                            struct span gap)
{
    const struct pulse_beat *beat = &pulse->beats.items[before];
    return before + 1 == pulse->beats.count || beat[1].thread == beat->thread ||
                   is_inside(trace, beat->thread, gap)
               ? beat->thread
               : beat[1].thread;
}

/* What the surveys in the span found of the links into an element: bits by enum link_state. */
static unsigned link_states(const struct sifting *sifting, const struct pulse *pulse,
                            struct span span)
{
    const struct trace *trace = sifting->trace;
    unsigned states = 0;
    for (uint32_t id = trace_first_lane(trace, sifting->process, LANE_BUFFERS); id != NO_ID;
         id = trace->lanes.items[id].next) {
        const struct lane *lane = &trace->lanes.items[id];
        for (size_t depth = 0; depth < lane->rows.count; depth++) {
            const struct row *row = lane->rows.items[depth];
            for (size_t at = row_starting_from(row, span.from_ns), end = row_past(row, span.to_ns);
                 at < end; at++) {
                struct slice slice = row_slice(row, at);
                const struct label *label = trace_label(trace, slice.label);
                if (label->kind == SLICE_LINK && slice.arg <= LINK_ENDED &&
                    strcmp(trace_text(trace, links_read(trace, label).to.name), pulse->name) == 0)
                    states |= 1U << slice.arg;
            }
        }
    }
    return states;
}

static bool add(const struct sifting *sifting, const struct pulse *pulse, size_t before,
                struct span gap, uint32_t slow_frames)
{
    bool element = pulse->kind == PULSE_ELEMENT || pulse->kind == PULSE_SINK;
    unsigned states =
        element ? link_states(sifting, pulse, (struct span){gap.from_ns + pulse->bar_ns, gap.to_ns})
                : 0;
    struct lapse lapse = {.pulse = pulse,
                          .contrast = contrast_before(pulse, before, gap),
                          .thread = held_thread(sifting->trace, pulse, before, gap),
                          .slow_frames = slow_frames,
                          .unended = before + 1 == pulse->beats.count,
                          .playing = states == 1U << LINK_PLAYING};
    lapse.inside = is_inside(sifting->trace, lapse.thread, gap);
    return (states && !lapse.playing) || went_elsewhere(sifting, pulse, lapse.contrast) ||
           ARRAY_PUSH(*sifting->found, lapse);
}

static bool sift(const struct sifting *sifting, const struct pulse *pulse)
{
    const struct pulse_beat *beats = pulse->beats.items;
    size_t count = pulse->beats.count, warm = warm_from(sifting, pulse, WARM_NS),
           first = sifting->found->count;
    int64_t long_ns = 0;
    for (size_t at = warm + 1; at < count; at++) {
        size_t longest = at, slow = 0;
        for (; at < count && rhythm_gap_ns(pulse, at) > pulse->bar_ns; at++, slow++)
            longest = rhythm_gap_ns(pulse, at) > rhythm_gap_ns(pulse, longest) ? at : longest;
        if (slow == 0 || beats[longest].time_ns < sifting->warm_ns ||
            (sifting->ends && at + RESUMED_GAPS > count))
            continue;
        long_ns += rhythm_gap_ns(pulse, longest);
        if (!add(sifting, pulse, longest - 1,
                 (struct span){beats[longest - 1].time_ns, beats[longest].time_ns}, (uint32_t)slow))
            return false;
    }
    for (size_t i = first; i < sifting->found->count; i++)
        sifting->found->items[i].frequent =
            sifting->found->count - first >= FREQUENT_LEAST &&
            long_ns > (beats[count - 1].time_ns - beats[0].time_ns) / FREQUENT_PARTS;
    /* A model's last frame is left out if it may not be whole, so its end comes one frame early. */
    struct span rest = {beats[count - 1].time_ns, pulse->known.to_ns};
    int64_t bar_ns = pulse->bar_ns + (pulse->model ? pulse->usual_ns : 0);
    /* Frames that stop for good need less of a run-up: no start-up ends that way. */
    return sifting->ends || span_length_ns(rest) <= bar_ns ||
           warm_from(sifting, pulse, WARM_NS / 4) == count ||
           add(sifting, pulse, count - 1, rest, 1);
}

bool lapses_find(const struct trace *trace, uint32_t process, const pulses *list, lapses *found)
{
    struct sifting sifting = {trace,
                              process,
                              list,
                              found,
                              TIME_MIN,
                              trace->origin != ORIGIN_DSTOP ||
                                  trace->processes.items[process].life.to_ns <=
                                      trace->window.to_ns};
    sifting.warm_ns = process_warm_ns(&sifting);
    found->count = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].bar_ns > 0 && !sift(&sifting, &list->items[i]))
            return false;
    return true;
}
