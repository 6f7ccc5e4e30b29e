/* One pass over a process's ranges and elements. A name is worked out once for each stem. */
#include "model/analysis/stalls/pulse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/threads/states.h"
#include "model/naming/caption.h"
#include "model/naming/frameworks.h"
#include "model/naming/names.h"

/* A longer range is a phase, such as an epoch, and what repeats in it has a beat of its own. What
 * lies in a shorter one is a part of its frame. */
#define PHASE_NS (500 * MS_NS)

enum {
    STEMS_CACHED = 256,
    SAMPLES_ASKED = 32,
    /* A pipeline has hundreds of stages at most. Further names are made up frame by frame. */
    MOST_STAGES = 4096
};

/* What the slices with one names_stem_key are. */
struct stem {
    uint32_t stage; /* NO_ID: they are no beats */
    bool bookkeeping;
};

struct stage_pulses {
    enum pulse_kind kind;
    bool scheduled;
    uint32_t latest; /* the pulse of the last thread that had it, or NO_ID */
    uint32_t joint;  /* the pulse of all threads, or NO_ID */
    uint32_t threads;
};

struct pulse_pass {
    const struct trace *trace;
    uint32_t process;
    struct span span;
    pulses *list;
    struct intern *stem_ids, *names; /* a name begins with a byte for its kind */
    ARRAY(struct stem) stems;
    ARRAY(struct stage_pulses) stages;
    struct {
        uint64_t key;
        struct stem stem;
        bool used;
    } recent[STEMS_CACHED];
    bool failed;
};

bool pulse_is_own_turn(const struct trace *trace, const struct label *label)
{
    return label->kind == SLICE_ELEMENT &&
           strcmp(trace_text(trace, label->category), "own thread") == 0;
}

static struct stem describe(struct pulse_pass *all, struct slice slice)
{
    const struct trace *trace = all->trace;
    const struct label *label = trace_label(trace, slice.label);
    unsigned traits = label_is_range(label) ? frameworks_traits(trace, slice.label) : 0;
    struct stem stem = {NO_ID, traits & RANGE_NOT_WORK};
    bool element = label->kind == SLICE_ELEMENT && !pulse_is_own_turn(trace, label);
    if (!(element || label_is_range(label)) || stem.bookkeeping || (label->flags & LABEL_CUT_START))
        return stem;
    enum pulse_kind kind = !element                                           ? PULSE_RANGE
                           : strstr(trace_text(trace, label->domain), "sink") ? PULSE_SINK
                                                                              : PULSE_ELEMENT;
    char buffer[CAPTION_BYTES], key[1 + CAPTION_BYTES];
    snprintf(key, sizeof key, "%c%s", 'a' + kind,
             frameworks_stage(trace, slice, buffer, sizeof buffer));
    stem.stage = intern_find(all->names, key, strlen(key));
    if (stem.stage == NO_ID && all->stages.count < MOST_STAGES) {
        stem.stage = intern_add(all->names, key, strlen(key));
        all->failed |=
            stem.stage == NO_ID ||
            !ARRAY_PUSH(all->stages,
                        (struct stage_pulses){kind, traits & RANGE_SCHEDULED, NO_ID, NO_ID, 0});
    }
    return all->failed ? (struct stem){NO_ID, false} : stem;
}

static struct stem stem_of(struct pulse_pass *all, struct slice slice)
{
    uint64_t key = names_stem_key(all->trace, slice);
    size_t slot = (slice.label + (uint32_t)key * 37) % STEMS_CACHED;
    if (all->recent[slot].used && all->recent[slot].key == key)
        return all->recent[slot].stem;
    uint32_t id = intern_add(all->stem_ids, &key, sizeof key);
    if (id == all->stems.count)
        all->failed |= !ARRAY_PUSH(all->stems, describe(all, slice));
    all->failed |= id >= all->stems.count;
    if (all->failed || !all->stems.items)
        return (struct stem){NO_ID, false};
    all->recent[slot].used = true;
    all->recent[slot].key = key;
    return all->recent[slot].stem = all->stems.items[id];
}

static struct span known_span(const struct trace *trace, uint32_t process, enum source source,
                              struct span span)
{
    span.to_ns = min_ns(span.to_ns, trace->loaded_ns);
    return span_clip(span_clip(span, trace->window),
                     trace->processes.items[process].covered[source]);
}

static enum source source_of(enum pulse_kind kind)
{
    return kind == PULSE_LOOP    ? SOURCE_STATES
           : kind == PULSE_RANGE ? SOURCE_RANGES
                                 : SOURCE_ELEMENTS;
}

static uint32_t open_pulse(struct pulse_pass *all, uint32_t id, uint32_t thread)
{
    const struct stage_pulses *stage = &all->stages.items[id];
    struct pulse pulse = {
        .kind = stage->kind,
        .thread = thread,
        .stage = id,
        .scheduled = stage->scheduled,
        .known = known_span(all->trace, all->process, source_of(stage->kind), all->span)};
    snprintf(pulse.name, sizeof pulse.name, "%s", (const char *)intern_key(all->names, id) + 1);
    all->failed |= !ARRAY_PUSH(*all->list, pulse);
    return all->failed ? NO_ID : (uint32_t)all->list->count - 1;
}

/* `phase_ns` is when the range around it began, or TIME_MIN. */
static void add_beat(struct pulse_pass *all, uint32_t thread, uint32_t id, int64_t time_ns,
                     int64_t phase_ns)
{
    struct stage_pulses *stage = &all->stages.items[id];
    if (stage->latest == NO_ID || all->list->items[stage->latest].thread != thread) {
        stage->threads++;
        if ((stage->latest = open_pulse(all, id, thread)) == NO_ID)
            return;
    }
    struct pulse *pulse = &all->list->items[stage->latest];
    bool follows =
        pulse->beats.count == 0 || pulse->beats.items[pulse->beats.count - 1].time_ns >= phase_ns;
    pulse->nested |= phase_ns != TIME_MIN;
    all->failed |= !ARRAY_PUSH(pulse->beats, (struct pulse_beat){time_ns, thread, follows});
}

/* Whether a range is a part of a frame. If not, `phase_ns` is set as for add_beat. */
static bool is_part(struct pulse_pass *all, const struct lane *lane, size_t depth, int64_t time_ns,
                    int64_t *phase_ns)
{
    *phase_ns = TIME_MIN;
    while (depth-- > 0) {
        const struct row *row = lane->rows.items[depth];
        size_t after = row_starting_from(row, time_ns + 1);
        struct slice outer = after ? row_slice(row, after - 1) : (struct slice){0};
        if (!after || outer.end_ns < time_ns || stem_of(all, outer).bookkeeping)
            continue;
        *phase_ns = outer.start_ns;
        return outer.end_ns - outer.start_ns < PHASE_NS;
    }
    return false;
}

/* Whether the row below this one can have beats. It spares most traces their nested ranges. */
static bool may_hold_beats(const struct row *row, size_t first, size_t end, bool any_open)
{
    struct slice longest =
        first < end ? row_slice(row, row_longest(row, first, end)) : (struct slice){0};
    return any_open || longest.end_ns - longest.start_ns >= PHASE_NS;
}

static void add_lane(struct pulse_pass *all, uint32_t thread, enum lane_kind kind)
{
    uint32_t id = all->trace->threads.items[thread].lanes[kind];
    if (id == NO_ID)
        return;
    const struct lane *lane = &all->trace->lanes.items[id];
    for (size_t depth = 0; depth < lane->rows.count; depth++) {
        const struct row *row = lane->rows.items[depth];
        size_t end = row_starting_from(row, all->span.to_ns);
        bool any_open = kind == LANE_SPANS;
        for (size_t at = row_starting_from(row, all->span.from_ns); at < end && !all->failed;
             at++) {
            struct slice slice = row_slice(row, at);
            struct stem stem = stem_of(all, slice);
            int64_t phase_ns = TIME_MIN;
            bool range = stem.stage != NO_ID && all->stages.items[stem.stage].kind == PULSE_RANGE;
            any_open |= stem.bookkeeping || !label_is_range(trace_label(all->trace, slice.label));
            if (stem.stage != NO_ID && !(range && kind == LANE_RANGES &&
                                         is_part(all, lane, depth, slice.start_ns, &phase_ns)))
                add_beat(all, thread, stem.stage, slice.start_ns, phase_ns);
        }
        if (!may_hold_beats(row, row_open_from(row, all->span.from_ns), end, any_open))
            break;
    }
    for (size_t i = 0; i < lane->open.count; i++) {
        struct slice slice = lane->open.items[i];
        uint32_t stage = stem_of(all, slice).stage;
        if (stage != NO_ID && slice.start_ns >= all->span.from_ns &&
            slice.start_ns < all->span.to_ns)
            add_beat(all, thread, stage, slice.start_ns, TIME_MIN);
    }
}

static int compare_beats(const void *left, const void *right)
{
    const struct pulse_beat *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Puts the beats in order, and parts those between which records may be missing. */
static void settle(const struct trace *trace, uint32_t process, struct pulse *pulse)
{
    struct pulse_beat *beats = pulse->beats.items;
    size_t count = pulse->beats.count, ordered = 1;
    while (ordered < count && beats[ordered - 1].time_ns <= beats[ordered].time_ns)
        ordered++;
    if (ordered < count)
        qsort(beats, count, sizeof *beats, compare_beats);
    pulse->beats.count = count = pulse_from(pulse, pulse->known.to_ns + 1);
    for (size_t at = 0; at < count && (at == 0 || beats[at - 1].time_ns < pulse->known.from_ns);
         at++)
        beats[at].follows = false;
    for (size_t i = 0; i < trace->losses.count; i++) {
        const struct loss *loss = &trace->losses.items[i];
        if (loss->process != process || !(loss->sources >> source_of(pulse->kind) & 1) ||
            (loss->thread != NO_ID && pulse->thread != NO_ID && loss->thread != pulse->thread))
            continue;
        size_t at = pulse_from(pulse, loss->span.from_ns);
        if (at == count)
            pulse->known.to_ns = min_ns(pulse->known.to_ns, loss->span.from_ns);
        for (; at < count && (at == 0 || beats[at - 1].time_ns <= loss->span.to_ns); at++)
            beats[at].follows = false;
    }
}

static void join_threads(struct pulse_pass *all, size_t first)
{
    for (size_t i = first, end = all->list->count; i < end && !all->failed; i++) {
        uint32_t id = all->list->items[i].stage;
        struct stage_pulses *stage = &all->stages.items[id];
        if (stage->threads < 2 ||
            (stage->joint == NO_ID && (stage->joint = open_pulse(all, id, NO_ID)) == NO_ID))
            continue;
        struct pulse *joint = &all->list->items[stage->joint], *own = &all->list->items[i];
        joint->nested |= own->nested;
        for (size_t at = 0; at < own->beats.count && !all->failed; at++)
            all->failed = !ARRAY_PUSH(joint->beats, own->beats.items[at]);
        /* Which worker took a turn means nothing. */
        own->beats.count = own->scheduled ? 0 : own->beats.count;
    }
}

bool pulse_add_stages(const struct trace *trace, uint32_t process, struct span span, pulses *list)
{
    if (trace_first_lane(trace, process, LANE_RANGES) == NO_ID &&
        trace_first_lane(trace, process, LANE_SPANS) == NO_ID)
        return true;
    struct pulse_pass all = {.trace = trace,
                             .process = process,
                             .span = span,
                             .list = list,
                             .stem_ids = intern_open(),
                             .names = intern_open()};
    size_t first = list->count;
    all.failed = !all.stem_ids || !all.names;
    for (uint32_t thread = trace_first_thread(trace, process); thread != NO_ID && !all.failed;
         thread = trace->threads.items[thread].next) {
        add_lane(&all, thread, LANE_RANGES);
        add_lane(&all, thread, LANE_SPANS);
    }
    join_threads(&all, first);
    for (size_t i = first; i < list->count; i++)
        settle(trace, process, &list->items[i]);
    intern_close(all.stem_ids);
    intern_close(all.names);
    free(all.stems.items);
    free(all.stages.items);
    return !all.failed;
}

static bool add_model(const struct gpu_result *gpu, const struct model *model, pulses *list)
{
    struct pulse pulse = {.kind = PULSE_MODEL,
                          .thread = NO_ID,
                          .stage = NO_ID,
                          .known = gpu->judged,
                          .model = model,
                          .gpu = gpu->gpu};
    snprintf(pulse.name, sizeof pulse.name, "%s", model->name);
    bool ok = ARRAY_RESERVE(pulse.beats, model->each_frame.count);
    int64_t done_ns = TIME_MIN;
    for (size_t i = 0; ok && i < model->each_frame.count; i++) {
        const struct model_frame *frame = &model->each_frame.items[i];
        done_ns = max_ns(done_ns, frame->on_gpu.to_ns);
        pulse.beats.items[pulse.beats.count++] =
            (struct pulse_beat){done_ns, frame->thread, i > 0 && frame->follows};
        pulse.thread = i == 0 || pulse.thread == frame->thread ? frame->thread : NO_ID;
    }
    if (ok && ARRAY_PUSH(*list, pulse))
        return true;
    free(pulse.beats.items);
    return false;
}

bool pulse_add_models(const struct analysis *analysis, uint32_t process, pulses *list)
{
    for (size_t g = 0; analysis && g < analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &analysis->gpus.items[g];
        for (size_t m = 0; m < gpu->models.count; m++)
            if (gpu->models.items[m].process == process &&
                !add_model(gpu, &gpu->models.items[m], list))
                return false;
    }
    return true;
}

/* A beat is the end of a wait that the thread chose. A loop that reads and then sleeps has two
 * pulses, of which either may be the steady one. */
static bool add_loop(const struct trace *trace, uint32_t thread, struct span known, pulses *list)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STATE);
    size_t of_state[RUN_STATES] = {0}; /* plus one */
    for (size_t at = row ? row_open_from(row, known.from_ns) : 0,
                end = row ? row_starting_from(row, known.to_ns) : 0;
         at < end; at++) {
        struct slice wait = row_slice(row, at);
        enum run_state state = states_of(trace, wait);
        if ((state != STATE_SLEEP && state != STATE_IO && state != STATE_LOCK) ||
            (trace_label(trace, wait.label)->flags & LABEL_CUT_END))
            continue;
        if (!of_state[state]) {
            char buffer[CAPTION_BYTES];
            struct pulse pulse = {PULSE_LOOP, .thread = thread, .stage = NO_ID, .known = known};
            snprintf(pulse.name, sizeof pulse.name, "%s",
                     caption_thread_name(trace, thread, buffer));
            if (!ARRAY_PUSH(*list, pulse))
                return false;
            of_state[state] = list->count;
        }
        if (!ARRAY_PUSH(list->items[of_state[state] - 1].beats,
                        (struct pulse_beat){wait.end_ns, thread, true}))
            return false;
    }
    return true;
}

/* A thread of Python's has a native sample now and then, and any sample can fail. */
static bool runs_python(const struct trace *trace, uint32_t thread)
{
    const struct row *row = trace_thread_row(trace, thread, LANE_STACKS);
    size_t count = row ? row_count(row) : 0;
    int votes = 0;
    for (size_t at = 0; at < count; at += 1 + count / SAMPLES_ASKED) {
        uint32_t stack = trace_label(trace, row_slice(row, at).label)->stack;
        votes += !stack ? 0 : trace_frame(trace, stack)->module ? -1 : 1;
    }
    return votes > 0;
}

/* Only where states are exact: samples miss whole turns of a loop. */
bool pulse_add_loops(const struct trace *trace, uint32_t process, struct span span, pulses *list)
{
    struct span known = known_span(trace, process, SOURCE_STATES, span);
    size_t first = list->count;
    for (uint32_t thread = trace_first_thread(trace, process); thread != NO_ID;
         thread = trace->threads.items[thread].next)
        if (runs_python(trace, thread) && trace_exact_cpu_row(trace, thread) &&
            !add_loop(trace, thread, known, list))
            return false;
    for (size_t i = first; i < list->count; i++)
        settle(trace, process, &list->items[i]);
    return true;
}

void pulse_release(pulses *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].beats.items);
    free(list->items);
    *list = (pulses){0};
}

size_t pulse_from(const struct pulse *pulse, int64_t time_ns)
{
    return ARRAY_COUNT_BEFORE(pulse->beats, time_ns, time_ns);
}
