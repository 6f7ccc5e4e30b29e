/* Each poll judges the whole history anew, and passes over what has fired before. Finding models
 * takes the whole analysis, so that runs only as often as its cost allows, or on a hint. */
#include "model/analysis/stalls/lookout.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/pipelines/pipelines.h"
#include "model/analysis/stalls/lapses.h"
#include "model/analysis/stalls/overrun.h"
#include "model/analysis/stalls/rhythm.h"
#include "model/analysis/stalls/stalls.h"
#include "model/analysis/verdict/analysis.h"
#include "model/base/clock.h"
#include "model/base/shell.h"
#include "model/base/units.h"

#define POLL_NS (500 * MS_NS)
#define LONGEST_POLL_NS (3 * SECOND_NS)
/* A wait or a stack that goes on is written five times a second. */
#define SETTLE_NS (400 * MS_NS)
/* For so long a name may still turn up, once the pipeline runs. */
#define LISTEN_NS (3 * SECOND_NS)
#define LEAST_HISTORY_NS (8 * SECOND_NS)

enum {
    /* The time between two polls, and between two analyses, as a multiple of their cost. */
    COST_FACTOR = 400,
    /* Gaps under the bound, enough of them to show a beat, and then the long one. */
    HISTORY_BOUNDS = RHYTHM_LEAST_GAPS + 4,
    SLOW_LEAST_BEATS = 3,
    SUGGESTED_GAPS = 3,
    WORK_LIMIT = 200000
};

struct lookout {
    struct condition condition;
    struct analysis_options options;
    struct intern *names;
    bool watches, refused, warned, asked_stuck, by_model;
    int64_t due_ns, analysis_due_ns;
    int64_t judged_ns; /* up to here */
    int64_t lively_ns; /* since when the pipeline is known to run; TIME_MAX until then */
    struct span fired;
};

/* One of the things that repeat. */
struct beat_sample {
    char name[96];
    enum pulse_kind kind;
    int64_t usual_ns; /* 0 for none */
};

struct beat_survey {
    struct beat_sample fast, slow; /* with a usual gap under the bound, and over it */
    size_t fast_count;
    bool named; /* some stage or model is steady */
};

struct lookout *lookout_open(const struct condition *condition, struct analysis_options options)
{
    struct lookout *lookout = malloc(sizeof *lookout);
    if (!lookout)
        return NULL;
    options.work_limit = WORK_LIMIT;
    *lookout = (struct lookout){*condition,
                                options,
                                intern_open(),
                                .due_ns = TIME_MIN,
                                .analysis_due_ns = TIME_MIN,
                                .judged_ns = TIME_MIN,
                                .lively_ns = TIME_MAX,
                                .fired = {TIME_MIN, TIME_MIN}};
    if (lookout->names)
        return lookout;
    free(lookout);
    return NULL;
}

void lookout_close(struct lookout *lookout)
{
    if (lookout)
        intern_close(lookout->names);
    free(lookout);
}

__attribute__((format(printf, 3, 4))) static void
say(struct lookout_news *news, enum lookout_event event, const char *format, ...)
{
    size_t used = strlen(news->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(news->text + used, sizeof news->text - used, format, arguments);
    va_end(arguments);
    news->event = event;
}

/* The longest time from one start to the next that ends in the span, or is open at its end. */
static struct span longest_pause(const struct row *row, struct span span)
{
    size_t at = row_starting_from(row, span.from_ns), end = row_starting_from(row, span.to_ns);
    struct span longest = {0};
    for (at = at ? at : 1; at <= end; at++) {
        struct span pause = {row_slice(row, at - 1).start_ns,
                             at < end ? row_slice(row, at).start_ns : span.to_ns};
        longest = span_length_ns(pause) > span_length_ns(longest) ? pause : longest;
    }
    return longest;
}

/* Whether a stream, or a thread's launches, paused for long and for longer than they did before. */
static bool has_hint(const struct lookout *lookout, const struct trace *trace, struct span fresh)
{
    int64_t bound_ns = lookout->condition.bound_ns;
    for (size_t id = 0; id < trace->lanes.count; id++) {
        const struct lane *lane = &trace->lanes.items[id];
        if ((lane->kind != LANE_STREAM && lane->kind != LANE_CALLS) || lane->rows.count == 0)
            continue;
        struct span pause = longest_pause(lane->rows.items[0], fresh);
        if (span_length_ns(pause) <= bound_ns / 2 ||
            fresh.from_ns - pause.from_ns > bound_ns + LONGEST_POLL_NS)
            continue;
        int64_t before_ns = span_length_ns(longest_pause(
            lane->rows.items[0],
            (struct span){pause.from_ns - max_ns(SECOND_NS, bound_ns), pause.from_ns}));
        if (before_ns > 0 && before_ns < span_length_ns(pause) / 4 * 3)
            return true;
    }
    return false;
}

static bool wants_analysis(const struct lookout *lookout, const struct trace *trace,
                           struct span fresh, bool last)
{
    if (trace->streams.count == 0 ||
        (lookout->watches && lookout->condition.name[0] && !lookout->by_model))
        return false;
    bool decides =
        !lookout->watches && !lookout->warned && fresh.to_ns - LISTEN_NS >= lookout->lively_ns;
    return last || decides || fresh.to_ns >= lookout->analysis_due_ns ||
           has_hint(lookout, trace, fresh);
}

/* Also of what has not yet come often enough to be called steady. */
static int64_t usual_gap_ns(const struct pulse *pulse, int64_t bound_ns)
{
    if (pulse->usual_ns > 0 || pulse->kind < PULSE_MODEL || pulse->beats.count < SLOW_LEAST_BEATS)
        return pulse->usual_ns;
    int64_t least_ns = TIME_MAX;
    for (size_t at = 1; at < pulse->beats.count; at++)
        least_ns = min_ns(least_ns, rhythm_gap_ns(pulse, at));
    return least_ns >= bound_ns ? least_ns : 0;
}

static bool survey_beats(const struct lookout *lookout, const struct trace *trace, struct span span,
                         const struct analysis *analysis, struct beat_survey *survey)
{
    int64_t bound_ns = lookout->condition.bound_ns;
    pulses list = {0};
    bool ok = true;
    *survey = (struct beat_survey){0};
    for (uint32_t process = 0; ok && process < trace->processes.count; process++) {
        ok = lapses_gather(trace, process, span, analysis, bound_ns, &list);
        for (size_t i = 0; ok && i < list.count; i++) {
            const struct pulse *pulse = &list.items[i];
            int64_t usual_ns = usual_gap_ns(pulse, bound_ns);
            struct beat_sample *sample = usual_ns < bound_ns ? &survey->fast : &survey->slow;
            if (usual_ns == 0)
                continue;
            survey->named |= pulse->kind != PULSE_LOOP;
            survey->fast_count += usual_ns < bound_ns;
            if (sample->usual_ns > 0 && sample->kind >= pulse->kind)
                continue;
            *sample = (struct beat_sample){.kind = pulse->kind, .usual_ns = usual_ns};
            memcpy(sample->name, pulse->name, sizeof sample->name);
        }
    }
    pulse_release(&list);
    return ok;
}

static bool was_running(const struct trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].life.from_ns < trace->zero_ns)
            return true;
    return false;
}

static void listen_for_gaps(struct lookout *lookout, const struct beat_survey *survey, bool over,
                            struct lookout_news *news)
{
    const struct beat_sample *fast = &survey->fast, *slow = &survey->slow;
    /* A loop beside a slow camera is most likely a poll. */
    bool only_slow = slow->usual_ns > 0 && (fast->usual_ns == 0 ||
                                            (fast->kind == PULSE_LOOP && slow->kind != PULSE_LOOP));
    if (only_slow && over) {
        int64_t longer_ms = (SUGGESTED_GAPS * slow->usual_ns / MS_NS + 9) / 10 * 10;
        lookout->refused = true;
        say(news, LOOKOUT_REFUSED,
            "every frame would meet --when %s, because %s usually has a gap of %s. Use a longer "
            "time, such as --when 'gap>%lldms'",
            shell_word(lookout->condition.text).text, slow->name, units_time(slow->usual_ns).text,
            (long long)longer_ms);
    } else if (!only_slow && fast->usual_ns > 0 && (fast->kind != PULSE_LOOP || over)) {
        lookout->watches = true;
        say(news, LOOKOUT_TELLS, "Watching %s, which comes every %s", fast->name,
            units_time(fast->usual_ns).text);
        if (survey->fast_count > 1)
            say(news, LOOKOUT_TELLS, ", and %zu more", survey->fast_count - 1);
        say(news, LOOKOUT_TELLS, ".");
        if (slow->usual_ns > 0)
            say(news, LOOKOUT_TELLS, " %s comes only every %s, so it counts only if it stalls.",
                slow->name, units_time(slow->usual_ns).text);
    }
}

static void refuse_name(struct lookout *lookout, int64_t listened_ns, struct lookout_news *news)
{
    uint32_t count = intern_count(lookout->names), listed = 0;
    lookout->refused = true;
    say(news, LOOKOUT_REFUSED, "--when names '%s', but no stage or model of that name ran in %s. ",
        lookout->condition.name, units_time(listened_ns).text);
    if (count == 0)
        say(news, LOOKOUT_REFUSED,
            "None ran at all: a stage is an NVTX range, a Holoscan operator, or a GStreamer "
            "element "
            "or probe. For a plain loop, use --when 'gap>150ms'");
    for (; listed < count && strlen(news->text) < sizeof news->text - 128; listed++)
        say(news, LOOKOUT_REFUSED, "%s%.80s", listed ? ", " : "The names are: gap, ",
            (const char *)intern_key(lookout->names, listed));
    if (listed < count)
        say(news, LOOKOUT_REFUSED, " and %u more", count - listed);
}

static void fire(struct lookout *lookout, const struct stall *stall, struct lookout_news *news)
{
    lookout->fired = stall->span;
    news->event = LOOKOUT_FIRED;
    news->stall = *stall;
}

/* What has fired does so no more, however long it goes on. */
static bool is_new(const struct lookout *lookout, const struct stall *stall)
{
    return stall->span.from_ns >= lookout->fired.to_ns;
}

/* A pipeline that hung before the window has no beat to lose. */
static bool find_stuck(struct lookout *lookout, const struct trace *trace, struct span span,
                       struct lookout_news *news)
{
    struct pipelines pipelines;
    bool ok = pipelines_find(trace, span, &pipelines);
    const struct pipeline *path = ok ? pipelines_sick(&pipelines) : NULL;
    lookout->asked_stuck = true;
    if (path && path->state == PIPELINE_STUCK && path->stuck_ns > lookout->condition.bound_ns) {
        struct stall stall = {.process = path->process,
                              .span = {span.to_ns - path->stuck_ns, span.to_ns},
                              .usual_ns = UNMEASURED,
                              .unended = true,
                              .thread = path->thread,
                              .culprit = path->thread,
                              .site = path->site,
                              .at.lane = NO_ID,
                              .brief = "it was stuck already"};
        memcpy(stall.name, path->sink, sizeof stall.name);
        snprintf(stall.evidence, sizeof stall.evidence, "%s", path->sentence);
        fire(lookout, &stall, news);
    }
    pipelines_release(&pipelines);
    return ok;
}

static bool look_for_gap(struct lookout *lookout, const struct trace *trace, struct span span,
                         const struct analysis *analysis, struct lookout_news *news)
{
    struct stalls stalls;
    bool ok = stalls_over(trace, span, analysis, lookout->condition.bound_ns, &stalls);
    for (size_t i = 0; i < stalls.count && news->event != LOOKOUT_FIRED; i++)
        if (is_new(lookout, &stalls.items[i]))
            fire(lookout, &stalls.items[i], news);
    stalls_release(&stalls);
    if (ok && !lookout->asked_stuck && lookout->fired.to_ns == TIME_MIN && was_running(trace) &&
        span.to_ns - trace->zero_ns > LISTEN_NS + lookout->condition.bound_ns)
        return find_stuck(lookout, trace, span, news);
    return ok;
}

static bool look_for_name(struct lookout *lookout, const struct trace *trace, struct span fresh,
                          const struct analysis *analysis, struct lookout_news *news)
{
    struct overrun overrun;
    /* A model's frames are known only as often as the analysis runs. */
    if (lookout->by_model)
        fresh.from_ns = lookout->fired.to_ns + 1;
    if (!overrun_find(trace, fresh, analysis, &lookout->condition,
                      lookout->watches ? NULL : lookout->names, &overrun))
        return false;
    if (!lookout->watches && overrun.calls + overrun.frames > 0) {
        lookout->watches = true;
        lookout->by_model = overrun.calls == 0;
        say(news, LOOKOUT_TELLS, "Watching %s.", lookout->condition.name);
    }
    if (overrun.found && is_new(lookout, &overrun.stall))
        fire(lookout, &overrun.stall, news);
    return true;
}

static bool listen_in(struct lookout *lookout, const struct trace *trace, struct span span,
                      const struct analysis *analysis, bool last, struct lookout_news *news)
{
    struct beat_survey survey;
    if (!survey_beats(lookout, trace, span, analysis, &survey))
        return false;
    if (survey.named || (!lookout->condition.name[0] && survey.fast_count > 0))
        lookout->lively_ns = min_ns(lookout->lively_ns, span.to_ns);
    bool over = last || span.to_ns - LISTEN_NS >= lookout->lively_ns;
    if (!lookout->condition.name[0])
        listen_for_gaps(lookout, &survey, over, news);
    else if (over)
        refuse_name(lookout, span.to_ns - trace->zero_ns, news);
    if (news->event == LOOKOUT_QUIET && !lookout->warned && !last &&
        span.to_ns - trace->zero_ns > lookout_history_ns(lookout)) {
        lookout->warned = true;
        if (lookout->condition.name[0])
            say(news, LOOKOUT_TELLS, "No stage called '%s' has run yet.", lookout->condition.name);
        else
            say(news, LOOKOUT_TELLS,
                "Nothing keeps a steady beat yet, so there is no gap to watch.");
    }
    return true;
}

static bool look(struct lookout *lookout, const struct trace *trace, struct span span,
                 const struct analysis *analysis, bool last, struct lookout_news *news)
{
    struct span fresh = {max_ns(lookout->judged_ns, span.from_ns), span.to_ns};
    if (!(lookout->condition.name[0] ? look_for_name(lookout, trace, fresh, analysis, news)
                                     : look_for_gap(lookout, trace, span, analysis, news)))
        return false;
    lookout->watches |= news->event == LOOKOUT_FIRED;
    return lookout->watches || listen_in(lookout, trace, span, analysis, last, news);
}

bool lookout_due(const struct lookout *lookout, const struct trace *trace)
{
    return !lookout->refused && trace->window.to_ns >= lookout->due_ns;
}

void lookout_poll(struct lookout *lookout, const struct trace *trace, bool last,
                  struct lookout_news *news)
{
    news->event = LOOKOUT_QUIET;
    news->text[0] = '\0';
    struct span span = {
        max_ns(trace->window.from_ns, trace->window.to_ns - lookout_history_ns(lookout)),
        trace->window.to_ns - (last ? 0 : SETTLE_NS)};
    if (lookout->refused || !(last || lookout_due(lookout, trace)) || span_length_ns(span) == 0)
        return;
    if (was_running(trace))
        lookout->lively_ns = min_ns(lookout->lively_ns, trace->zero_ns);
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct analysis *analysis = NULL;
    bool ok = true;
    if (wants_analysis(lookout, trace,
                       (struct span){max_ns(lookout->judged_ns, span.from_ns), span.to_ns}, last)) {
        struct error error;
        lookout->options.span = span;
        ok = (analysis = analysis_open(trace, lookout->options, &error)) != NULL;
        int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
        lookout->analysis_due_ns = span.to_ns + cost_ns * COST_FACTOR;
        began_ns += cost_ns;
    }
    if (!ok || !look(lookout, trace, span, analysis, last, news))
        news->event = LOOKOUT_FAILED;
    analysis_close(analysis);
    int64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * COST_FACTOR;
    lookout->judged_ns = span.to_ns;
    lookout->due_ns = trace->window.to_ns + max_ns(POLL_NS, min_ns(rest_ns, LONGEST_POLL_NS));
}

bool lookout_watches(const struct lookout *lookout)
{
    return lookout->watches;
}

int64_t lookout_history_ns(const struct lookout *lookout)
{
    return LEAST_HISTORY_NS + HISTORY_BOUNDS * lookout->condition.bound_ns;
}
