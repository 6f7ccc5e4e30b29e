/* An engine gets its lane with its first job, and is then told of the losses before it. Lanes are
 * found by their keys, since a live trace renumbers them. */
#include "capture/orin/orin.h"

#include <stdlib.h>
#include <string.h>

#include "capture/orin/ctxsw.h"
#include "capture/orin/job_rings.h"
#include "capture/platform/tegra.h"
#include "model/base/clock.h"
#include "model/trace/hardware.h"

#define SILENCE_NS SECOND_NS

static const struct {
    const char *key, *name;
} engines[ENGINES] = {
    [ENGINE_GPU] = {HARDWARE_RESIDENCY, "GPU residency"},
    [ENGINE_DECODER] = {"decoder" HARDWARE_JOBS, "Decoder"},
    [ENGINE_DECODER1] = {"decoder1" HARDWARE_JOBS, "Decoder 1"},
    [ENGINE_ENCODER] = {"encoder" HARDWARE_JOBS, "Encoder"},
    [ENGINE_ENCODER1] = {"encoder1" HARDWARE_JOBS, "Encoder 1"},
    [ENGINE_VIC] = {"vic" HARDWARE_JOBS, "VIC"},
    [ENGINE_OFA] = {"ofa" HARDWARE_JOBS, "Optical flow"},
    [ENGINE_DLA] = {"dla" HARDWARE_JOBS, "DLA 0"},
    [ENGINE_DLA1] = {"dla1" HARDWARE_JOBS, "DLA 1"},
    [ENGINE_PVA] = {"pva" HARDWARE_JOBS, "PVA"},
};

static const struct {
    const struct feed_source *source;
    uint32_t engines;
    const char *note, *subject;
} sources[ORIN_SOURCES] = {
    [ORIN_RESIDENCY] = {&ctxsw_source, 1U << ENGINE_GPU, "no-residency", "GPU residency"},
    [ORIN_JOBS] = {&job_rings_source, ENGINES_WITH_JOBS, "no-engine-jobs", "engine jobs"},
};

struct orin_watch {
    struct feed *feed;
    struct feed_status noted;
    bool begun;
    int64_t silent_ns; /* up to when its silence has been marked */
};

struct orin {
    struct trace *trace;
    int64_t zero_ns;
    struct span window; /* on dstop's clock */
    struct orin_watch watches[ORIN_SOURCES];
    engine_events seen;
    uint32_t lanes[ENGINES]; /* within one poll */
    /* While an engine has no lane: the time before its source began, and the losses since. */
    struct engine_event unbegun[ENGINES], missed[ENGINES];
};

static bool is_jetson(void)
{
    struct tegra_release release;
    return tegra_release(&release) || tegra_in_device_tree();
}

static struct feed_status status_of(struct feed *feed, engine_events *seen)
{
    struct feed_status status = {.state = FEED_FAILED};
    if (feed)
        feed_take(feed, seen, &status);
    else
        error_set(&status.problem, "a thread could not be started. Raise ulimit -u");
    if (status.state == FEED_STARTING)
        error_set(&status.problem, "the driver does not answer. Look for its errors: sudo dmesg");
    return status;
}

const char *orin_note(enum orin_source source)
{
    return sources[source].note;
}

struct feed_status orin_try(enum orin_source source)
{
    if (!is_jetson())
        return (struct feed_status){FEED_UNSUPPORTED, .problem = {"this machine is not an Orin"}};
    struct feed *feed = feed_open(sources[source].source);
    struct feed_status status = status_of(feed, NULL);
    feed_close(feed);
    return status;
}

struct orin *orin_open(void)
{
    struct orin *orin = is_jetson() ? calloc(1, sizeof *orin) : NULL;
    for (enum orin_source source = 0; orin && source < ORIN_SOURCES; source++)
        orin->watches[source].feed = feed_open(sources[source].source);
    return orin;
}

bool orin_is_on(struct orin *orin)
{
    bool on = false;
    for (enum orin_source source = 0; orin && source < ORIN_SOURCES; source++)
        on |= status_of(orin->watches[source].feed, NULL).state == FEED_ON;
    return on;
}

static void find_lanes(struct orin *orin)
{
    const struct trace *trace = orin->trace;
    for (enum orin_engine engine = 0; engine < ENGINES; engine++) {
        orin->lanes[engine] = NO_ID;
        for (size_t i = 0; i < trace->meters.count; i++)
            if (strcmp(trace_text(trace, trace->meters.items[i].key), engines[engine].key) == 0)
                orin->lanes[engine] = trace->meters.items[i].lane;
    }
}

static void add_slice(struct orin *orin, enum orin_engine engine, const struct engine_event *event)
{
    struct trace *trace = orin->trace;
    struct span span = span_clip(event->span, orin->window);
    if (!event->engines || span.from_ns > span.to_ns)
        return;
    struct label label = {.kind = (uint16_t)event->kind, .event = event->context};
    struct slice slice = {span.from_ns - orin->zero_ns, span.to_ns - orin->zero_ns,
                          .arg = event->lost};
    if (event->kind == SLICE_JOB) {
        slice = hardware_job(
            trace, slice_span(slice), event->name,
            (struct job_submitter){event->pid, event->tid, event->submitted_ns - orin->zero_ns});
        if (slice.label == NO_ID)
            return;
        label = *trace_label(trace, slice.label);
    } else if (event->kind == SLICE_RESIDENT) {
        label.name = trace_add_text(trace, event->name);
        slice.arg = (uint32_t)event->pid;
    }
    if (event->kind != SLICE_ENGINE_LOST)
        label.flags =
            (uint16_t)(event->flags | (span.from_ns > event->span.from_ns ? LABEL_CUT_START : 0) |
                       (span.to_ns < event->span.to_ns ? LABEL_CUT_END : 0));
    slice.label = trace_add_label(trace, &label);
    trace_add_slice(trace, orin->lanes[engine], slice);
}

static void add_lane(struct orin *orin, enum orin_engine engine)
{
    orin->lanes[engine] =
        hardware_add_engine(orin->trace, engines[engine].key, engines[engine].name);
    add_slice(orin, engine, &orin->unbegun[engine]);
    add_slice(orin, engine, &orin->missed[engine]);
}

/* A loss that is one engine's alone shows that the engine is in use. */
static void add_event(struct orin *orin, const struct engine_event *event)
{
    if (event->span.to_ns <= orin->window.from_ns || event->span.from_ns >= orin->window.to_ns)
        return;
    for (enum orin_engine engine = 0; engine < ENGINES; engine++) {
        if (!(event->engines >> engine & 1))
            continue;
        if (orin->lanes[engine] == NO_ID && event->engines == 1U << engine)
            add_lane(orin, engine);
        if (orin->lanes[engine] == NO_ID)
            engine_event_widen(&orin->missed[engine], event);
        else
            add_slice(orin, engine, event);
    }
}

static void begin(struct orin *orin, enum orin_source source, int64_t time_ns)
{
    struct span before = {orin->window.from_ns, time_ns};
    orin->watches[source].begun = true;
    for (enum orin_engine engine = 0; engine < ENGINES; engine++)
        if (sources[source].engines >> engine & 1 && span_length_ns(before) > 0)
            orin->unbegun[engine] = engine_event_lost(1U << engine, before, 0);
    if (source == ORIN_RESIDENCY)
        add_lane(orin, ENGINE_GPU);
}

static void note_problem(struct orin *orin, enum orin_source source,
                         const struct feed_status *status)
{
    struct orin_watch *watch = &orin->watches[source];
    bool expected = status->state != FEED_UNSUPPORTED;
    if (!status->problem.text[0] || strcmp(status->problem.text, watch->noted.problem.text) == 0)
        return;
    watch->noted = *status;
    if (expected || tegra_is_orin())
        trace_add_note(orin->trace, expected ? NOTE_WARNING : NOTE_INFO, sources[source].note,
                       NO_ID, "%s %s: %s", watch->begun ? "gaps in" : "no", sources[source].subject,
                       status->problem.text);
}

static void poll_source(struct orin *orin, enum orin_source source, bool last)
{
    struct orin_watch *watch = &orin->watches[source];
    orin->seen.count = 0;
    struct feed_status status = status_of(watch->feed, &orin->seen);
    if (!watch->begun && status.whole.from_ns)
        begin(orin, source, status.whole.from_ns);
    for (size_t i = 0; i < orin->seen.count; i++)
        add_event(orin, &orin->seen.items[i]);
    struct span silence = {max_ns(status.whole.to_ns, watch->silent_ns),
                           min_ns(clock_now_ns(), orin->window.to_ns)};
    if (watch->begun && (last || status.state != FEED_ON) &&
        span_length_ns(silence) > (last ? 0 : SILENCE_NS)) {
        struct engine_event loss = engine_event_lost(sources[source].engines, silence, 0);
        add_event(orin, &loss);
        watch->silent_ns = silence.to_ns;
        if (status.state == FEED_ON)
            error_set(&status.problem,
                      "the driver stopped answering. Look for its errors: sudo dmesg");
    }
    if (last || status.state != FEED_STARTING)
        note_problem(orin, source, &status);
    if (last && source == ORIN_RESIDENCY && !status.problem.text[0] && !status.records)
        trace_add_note(orin->trace, NOTE_INFO, sources[source].note, NO_ID,
                       "the GPU never switched between contexts, so its holder is unknown. At "
                       "most one context used it");
}

static void poll_sources(struct orin *orin, int64_t to_ns, bool last)
{
    orin->window = (struct span){orin->zero_ns + orin->trace->window.from_ns, to_ns};
    find_lanes(orin);
    for (enum orin_source source = 0; source < ORIN_SOURCES; source++)
        poll_source(orin, source, last);
}

void orin_poll(struct orin *orin, struct trace *trace, int64_t zero_ns)
{
    if (!orin)
        return;
    orin->trace = trace;
    orin->zero_ns = zero_ns;
    poll_sources(orin, TIME_MAX, false);
}

void orin_close(struct orin *orin)
{
    if (!orin)
        return;
    for (enum orin_source source = 0; source < ORIN_SOURCES; source++)
        if (orin->watches[source].feed)
            feed_stop(orin->watches[source].feed);
    if (orin->trace)
        poll_sources(orin, orin->zero_ns + orin->trace->window.to_ns, true);
    for (enum orin_source source = 0; source < ORIN_SOURCES; source++)
        feed_close(orin->watches[source].feed);
    free(orin->seen.items);
    free(orin);
}
