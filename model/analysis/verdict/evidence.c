/* One function a cause, chosen from a table. */
#include "model/analysis/verdict/evidence.h"

#include "model/analysis/graph/sleeps.h"
#include "model/analysis/threads/states.h"
#include "model/analysis/verdict/hardware_words.h"
#include "model/analysis/verdict/idioms.h"
#include "model/analysis/work/occupancy.h"
#include "model/base/units.h"
#include "model/naming/frameworks.h"
#include "model/naming/sites.h"
#include "model/naming/symbol.h"
#include "model/trace/correlation.h"

struct telling {
    const struct workload *load;
    const struct trace *trace;
    const struct gpu_result *result;
    const struct hold *hold;
    struct texts *texts;
    const char *runner, *victim; /* the models */
    const struct label *label;   /* of the slice that shows it */
    const char *name;
    struct units_text length;
};

static const char *name_slice(const struct trace *trace, struct slice slice, struct texts *texts)
{
    const struct label *label = trace_label(trace, slice.label);
    char buffer[200];
    switch (label->kind) {
    case SLICE_KERNEL:
        return texts_brief(texts,
                           symbol_short(trace_text(trace, label->name), buffer, sizeof buffer));
    case SLICE_COPY:
        return "a copy";
    case SLICE_MEMSET:
        return "a memset";
    case SLICE_GRAPH:
        return "a graph";
    case SLICE_CALL:
    case SLICE_OS:
        return texts_brief(texts, trace_text(trace, label->name));
    default:
        return texts_brief(texts, frameworks_stage(trace, slice, buffer, sizeof buffer));
    }
}

/* ".cpu() at app.py:42"; with no site, the slice's name. */
static const char *name_shown(const struct trace *trace, const struct hold *hold, bool with_call,
                              struct texts *texts)
{
    const char *name = name_slice(trace, hold->slice, texts);
    if (!hold->site || trace_label(trace, hold->slice.label)->kind != SLICE_CALL)
        return name;
    const char *idiom = idioms_name(trace, hold);
    if (idiom)
        name = with_call ? texts_format(texts, "%s, from %s", name, idiom) : idiom;
    return texts_format(texts, "%s %s", name, texts_place(texts, trace, hold->site));
}

static struct telling begin(const struct workload *load, const struct gpu_result *result,
                            const struct hold *hold, struct texts *texts)
{
    return (struct telling){load,
                            load->trace,
                            result,
                            hold,
                            texts,
                            result->models.items[hold->other].name,
                            result->models.items[hold->model].name,
                            trace_label(load->trace, hold->slice.label),
                            name_shown(load->trace, hold, true, texts),
                            units_time(hold->slice.end_ns - hold->slice.start_ns)};
}

static const struct lane *lane_of(const struct telling *t)
{
    return &t->trace->lanes.items[t->hold->lane];
}

/* A slice that the window cut has a label of its own, and so has each stack of a call. */
static bool is_alike(const struct telling *t, uint32_t label)
{
    bool by_name = t->label->flags & (LABEL_CUT_START | LABEL_CUT_END) ||
                   (t->label->kind == SLICE_CALL && !t->label->stack && t->hold->site);
    return label == t->hold->slice.label ||
           (by_name && trace_label(t->trace, label)->name == t->label->name);
}

/* How many slices like the one that shows it lie in the judged time. */
static size_t count_alike(const struct telling *t)
{
    size_t count = 0;
    for (size_t r = 0; r < lane_of(t)->rows.count; r++) {
        const struct row *row = lane_of(t)->rows.items[r];
        for (size_t s = 0; s < t->load->judged->count; s++) {
            struct span span = t->load->judged->items[s];
            for (size_t i = row_open_from(row, span.from_ns),
                        end = row_starting_from(row, span.to_ns);
                 i < end; i++)
                count += is_alike(t, row_slice(row, i).label);
        }
    }
    return count;
}

static const char *how_often(const struct telling *t, size_t count)
{
    return count <= 1 ? "once"
                      : texts_format(t->texts, "%zu times in %s", count,
                                     units_time(spans_length_ns(t->load->judged)).text);
}

static const char *queue_wait(const struct telling *t)
{
    const struct work *next = t->hold->held;
    if (next->thread == NO_ID || next->start_ns <= next->call.to_ns)
        return "";
    return texts_format(t->texts, " In a typical case it is queued for %s.",
                        units_time(next->start_ns - next->call.to_ns).text);
}

static const char *measured_slicing(const struct telling *t)
{
    const struct slicing *slicing = t->result->slicing;
    const char *holders = slicing ? hardware_words_holders(slicing, false, t->texts) : NULL;
    if (!holders || slicing->turn_ns < 0)
        return "";
    return texts_format(t->texts,
                        " It switched %.0f times a second, after turns of typically %s, and the "
                        "switches took %.0f%% of the time. It was held by %s.",
                        slicing->switches_hz, units_time(slicing->turn_ns).text,
                        100 * slicing->switching_share, holders);
}

static const char *tell_time_slicing(const struct telling *t)
{
    const struct stream *a = &t->trace->streams.items[t->hold->holder->stream];
    const struct stream *b = &t->trace->streams.items[t->hold->held->stream];
    const char *where =
        a->process == b->process
            ? texts_format(t->texts, "contexts %u and %u of %s", a->context, b->context,
                           texts_process(t->texts, t->trace, a->process))
            : texts_format(t->texts, "processes %s and %s",
                           texts_process(t->texts, t->trace, a->process),
                           texts_process(t->texts, t->trace, b->process));
    return texts_format(t->texts,
                        "%s and %s both have work to run, but in %s, without MPS. The GPU runs one "
                        "context at a time, so where their kernels seem to overlap, each record "
                        "spans the other's turns.%s",
                        t->runner, t->victim, where, measured_slicing(t));
}

static const char *tell_shared_stream(const struct telling *t)
{
    return texts_format(t->texts, "%s launches into %s behind %s, and a stream runs in order.%s",
                        t->victim, texts_stream(t->texts, t->trace, t->hold->held->stream),
                        lane_of(t)->owner == t->hold->holder->stream ? t->runner : "another model",
                        queue_wait(t));
}

static const char *inferred_fence(const struct telling *t)
{
    uint32_t held = t->hold->held->stream, holder = t->hold->holder->stream;
    if (t->load->kinds[held] == t->trace->streams.items[held].kind &&
        t->load->kinds[holder] == t->trace->streams.items[holder].kind)
        return "";
    return " The kinds of these streams were not recorded, so the fence is inferred: their work "
           "always runs in the order of its launches, with no event to ask for that.";
}

static const char *tell_default_stream(const struct telling *t)
{
    bool shown = t->load->kinds[lane_of(t)->owner] == STREAM_DEFAULT;
    return texts_format(
        t->texts,
        "%s has work ready, but %s on the legacy default stream%s%s waits for every "
        "blocking stream and holds them all up, so it must follow %s.%s%s",
        t->victim, shown ? t->name : "an event", shown ? ", " : "",
        shown ? texts_format(t->texts, "%s,", how_often(t, count_alike(t))) : "", t->runner,
        queue_wait(t), inferred_fence(t));
}

static const char *tell_wait(const struct telling *t)
{
    uint32_t thread = lane_of(t)->owner;
    struct placed around[32];
    size_t count =
        correlation_around(t->trace, thread, slice_span(t->hold->slice), around, COUNT_OF(around));
    const char *inside = count
                             ? texts_format(t->texts, " inside %s",
                                            name_slice(t->trace, around[count - 1].slice, t->texts))
                             : "";
    enum call_kind kind = waits_kind(t->load->waits, t->hold->slice.label);
    uint16_t direction = trace_label(t->trace, t->hold->holder->label)->direction;
    bool launch = kind == CALL_OTHER || kind == CALL_IGNORED;
    if (t->hold->held->thread != thread && kind == CALL_COPY)
        return texts_format(
            t->texts,
            "While %s runs, %s is blocked in %s%s, a copy with pageable memory, and "
            "%s is stuck behind it, as the timing shows. It makes that call %s, "
            "typically for %s.",
            t->runner, texts_thread(t->texts, t->trace, thread), t->name, inside, t->victim,
            how_often(t, count_alike(t)), t->length.text);
    return texts_format(t->texts,
                        "While %s runs, %s is blocked in %s%s, and only then launches %s. It makes "
                        "that call %s, typically for %s.%s",
                        t->runner, texts_thread(t->texts, t->trace, thread), t->name, inside,
                        t->victim, how_often(t, count_alike(t)), t->length.text,
                        launch ? " A launch blocks like this under CUDA_LAUNCH_BLOCKING=1."
                        : kind == CALL_COPY && direction == COPY_DEVICE_TO_DEVICE
                            ? " The copy is from device to device."
                            : "");
}

static const char *tell_event_wait(const struct telling *t)
{
    const struct work_list *works = &t->load->by_stream[t->hold->held->stream];
    size_t count = 0;
    for (size_t at = 0; at < works->count; at++)
        count += workload_at(t->load, works, at)->after_ns != TIME_MIN;
    return texts_format(t->texts,
                        "%s has work ready, but %s was told to wait for an event that fires only "
                        "after %s%s%s.%s",
                        t->victim, texts_stream(t->texts, t->trace, t->hold->held->stream),
                        t->runner, count ? ", " : "", count ? how_often(t, count) : "",
                        queue_wait(t));
}

/* What the thread did for most of the span, up to the launch that is in question. */
static const char *state_of(const struct telling *t, uint32_t thread, struct span span)
{
    static const char *const words[RUN_STATES] = {[STATE_CORE] = "waiting for a core ",
                                                  [STATE_GIL] = "waiting for the GIL ",
                                                  [STATE_LOCK] = "waiting on a lock ",
                                                  [STATE_IO] = "waiting for I/O "};
    int64_t states_ns[RUN_STATES];
    if (thread == NO_ID || t->trace->threads.items[thread].lanes[LANE_CPU] == NO_ID)
        return "";
    span.to_ns = min_ns(span.to_ns, t->hold->held->call.from_ns);
    bool has_states = states_sum(t->trace, thread, span, states_ns);
    for (enum run_state state = 0; has_states && state < RUN_STATES; state++)
        if (words[state] && states_ns[state] * 2 > span_length_ns(span))
            return words[state];
    int64_t cpu_ns = correlation_cpu_ns(t->trace, thread, span);
    return cpu_ns < 0                              ? ""
           : cpu_ns * 4 < span_length_ns(span)     ? "asleep "
           : cpu_ns * 4 > span_length_ns(span) * 3 ? "busy "
                                                   : "";
}

/* "asleep in decode (150 times in 5.00 s, typically 9.10 ms)". */
static const char *doing(const struct telling *t)
{
    if (lane_of(t)->kind == LANE_STREAM)
        return t->label->kind == SLICE_COPY && t->hold->held->call.from_ns <= t->hold->span.from_ns
                   ? "waiting for its own copy"
               : t->hold->site
                   ? texts_format(t->texts, "%soutside CUDA",
                                  state_of(t, t->hold->held->thread,
                                           (struct span){t->hold->span.from_ns, TIME_MAX}))
                   : texts_format(t->texts, "%soutside CUDA and any range",
                                  state_of(t, t->hold->held->thread,
                                           (struct span){t->hold->span.from_ns, TIME_MAX}));
    struct span span = {t->hold->slice.start_ns, t->hold->slice.end_ns};
    return texts_format(t->texts, "%sin %s (%s, typically %s)",
                        state_of(t, lane_of(t)->owner, span), t->name, how_often(t, count_alike(t)),
                        t->length.text);
}

static const char *thread_of(const struct telling *t, const struct work *work)
{
    return work->thread == NO_ID ? "its thread" : texts_thread(t->texts, t->trace, work->thread);
}

static const char *tell_host_serial(const struct telling *t)
{
    return texts_format(
        t->texts, "While %s runs, %s is %s. It launches %s only as soon as %s has finished%s.",
        t->runner, thread_of(t, t->hold->held), doing(t), t->victim, thread_of(t, t->hold->holder),
        t->hold->inferred ? ", too promptly for chance" : "");
}

static const char *tell_gpu_full(const struct telling *t)
{
    const struct gpu *gpu = &t->trace->gpus.items[t->load->gpu];
    if (t->label->kind == SLICE_COPY)
        return texts_format(
            t->texts,
            "%s has a copy ready, but %s has the copy engine: its copy runs %s and takes %s.",
            t->victim, t->runner, how_often(t, count_alike(t)), t->length.text);
    if (t->result->counters.bound == BOUND_MEMORY)
        return texts_format(
            t->texts,
            "%s and %s share the memory's bandwidth, which is %.0f%% used. A typical "
            "kernel, %s, runs %s and takes %s.",
            t->victim, t->runner, 100 * t->result->counters.mean.of[COUNTER_DRAM], t->name,
            how_often(t, count_alike(t)), t->length.text);
    if (occupancy_blocks(t->label) == 0)
        return texts_format(
            t->texts,
            "%s is slower beside %s, whose grids were not recorded: %s runs %s and takes %s.",
            t->victim, t->runner, t->name, how_often(t, count_alike(t)), t->length.text);
    return texts_format(
        t->texts,
        "%s has work ready, but %s's kernels leave it little room: %s has %.0f blocks%s, "
        "runs %s and takes %s.%s",
        t->victim, t->runner, t->name, occupancy_blocks(t->label),
        gpu->sm_count ? texts_format(t->texts, " for %u SMs", gpu->sm_count) : "",
        how_often(t, count_alike(t)), t->length.text,
        gpu->sm_count
            ? ""
            : texts_format(
                  t->texts,
                  " The GPU's size was not recorded, so this is inferred for one of up to %u SMs.",
                  t->load->size.sm_count));
}

static const char *tell_launch_bound(const struct telling *t)
{
    const struct work *work =
        t->hold->slice.start_ns == t->hold->held->start_ns ? t->hold->held : t->hold->holder;
    const struct work_list *works = &t->load->by_stream[work->stream];
    size_t count = 0;
    int64_t run_ns = 0, step_ns = 0;
    for (size_t at = 1; at < works->count; at++) {
        const struct work *ahead = workload_at(t->load, works, at - 1);
        int64_t start_ns = workload_at(t->load, works, at)->start_ns;
        if (start_ns - ahead->end_ns > BURST_GAP_NS)
            continue;
        count++;
        run_ns += work_length_ns(ahead);
        step_ns += start_ns - ahead->start_ns;
    }
    int64_t divisor = count ? (int64_t)count : 1;
    return texts_format(t->texts,
                        "The kernels in %s take %s on average, but %s feeds it one only every %s, "
                        "%s. No queue builds up, so there is nothing to overlap.",
                        texts_stream(t->texts, t->trace, work->stream),
                        units_time(run_ns / divisor).text, thread_of(t, work),
                        units_time(step_ns / divisor).text, how_often(t, count));
}

static const char *tell_starved(const struct telling *t)
{
    return texts_format(t->texts, "While %s runs, %s has no kernel ready: %s is %s.", t->runner,
                        t->victim, thread_of(t, t->hold->held), doing(t));
}

/* Waits for another model's thread are worked out as a share, and those for any other are seen. */
static const char *tell_gil(const struct telling *t)
{
    if (!t->hold->inferred)
        return texts_format(t->texts,
                            "While %s runs, %s waits for Python's GIL before it launches %s, "
                            "typically for %s. A thread that makes no CUDA calls holds it.",
                            t->runner, thread_of(t, t->hold->held), t->victim,
                            units_time(span_length_ns(t->hold->span)).text);
    double lost =
        100 * (double)span_length_ns(t->hold->span) / (double)spans_length_ns(t->load->judged);
    double seen = 100 * sleeps_gil_share(t->load, t->hold->held->thread);
    /* Threads that hand it over at each operator lose most of that time on a CPU. */
    const char *more =
        seen >= 0 && lost > 2 * seen
            ? texts_format(t->texts,
                           ", and with all the hand-overs the replay puts the cost at %.0f%%", lost)
            : "";
    return texts_format(t->texts,
                        "%s and the thread of %s both run Python, which only one can do at a time. "
                        "It waits for the interpreter's lock for about %.0f%% of its time%s.",
                        thread_of(t, t->hold->held), t->runner, seen < 0 ? lost : seen, more);
}

/* `lead_in` begins the sentence that names the site, and `aside` the same in the brief form. A
 * cause with neither is a call, which is named with its site. */
/* clang-format off */
static const struct {
    const char *(*tell)(const struct telling *t);
    const char *brief, *lead_in, *aside;
} forms[CAUSES] = {
    [CAUSE_TIME_SLICING] = {tell_time_slicing, "separate contexts, and no MPS",
        "The second is launched from", NULL},
    [CAUSE_SHARED_STREAM] = {tell_shared_stream, "they share one stream",
        "It is launched from", ""},
    [CAUSE_DEFAULT_STREAM] = {tell_default_stream, "the default stream fences them",
        "That stream's work comes from", "from work "},
    [CAUSE_HOST_SYNC] = {tell_wait, "waits between them", NULL, NULL},
    [CAUSE_IMPLICIT_SYNC] = {tell_wait, "hides a wait", NULL, NULL},
    [CAUSE_BLOCKING_COPY] = {tell_wait, "blocks the thread", NULL, NULL},
    [CAUSE_EVENT_WAIT] = {tell_event_wait, "one waits for the other's event",
        "It is told so in", ""},
    [CAUSE_HOST_SERIAL] = {tell_host_serial, "their threads take turns",
        "It waits in", ""},
    [CAUSE_GPU_FULL] = {tell_gpu_full, "they compete for the GPU itself, which is no fault",
        "That is launched from", NULL},
    [CAUSE_LAUNCH_BOUND] = {tell_launch_bound, "kernels end faster than they are launched",
        "They are launched from", ""},
    [CAUSE_GIL] = {tell_gil, "their threads share Python's GIL",
        "The GIL is held most in", "held most "},
    [CAUSE_STARVED] = {tell_starved, "one has nothing queued while the other runs",
        "Between launches it is most often in", "with its thread "},
};
/* clang-format on */

const char *evidence_tell(const struct workload *load, const struct gpu_result *result,
                          enum cause_id id, const struct hold *hold, struct texts *texts)
{
    struct telling telling = begin(load, result, hold, texts);
    const char *text = forms[id].tell(&telling);
    return hold->site && forms[id].lead_in
               ? texts_format(texts, "%s %s %s.", text, forms[id].lead_in,
                              sites_describe(load->trace, hold->site).text)
               : text;
}

const char *evidence_in_brief(const struct workload *load, const struct gpu_result *result,
                              enum cause_id id, const struct hold *hold, struct texts *texts)
{
    const struct trace *trace = load->trace;
    const char *brief = forms[id].brief;
    if (forms[id].lead_in)
        return hold->site && forms[id].aside
                   ? texts_format(texts, "%s, %s%s", brief, forms[id].aside,
                                  texts_place(texts, trace, hold->site))
                   : brief;
    const char *call = name_shown(trace, hold, false, texts);
    if (!hold->site)
        return texts_format(texts, "%s %s", call, brief);
    bool own_thread = hold->held->thread == trace->lanes.items[hold->lane].owner;
    return texts_format(
        texts, own_thread ? "%s waits for %s before %s starts" : "%s waits for %s, and holds up %s",
        call, result->models.items[hold->other].name, result->models.items[hold->model].name);
}
