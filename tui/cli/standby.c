/* Events are taken ten times a second, and indexed only when the lookout is about to read them. */
#include "tui/cli/standby.h"

#include <stdio.h>
#include <sys/resource.h>

#include "capture/process/proc.h"
#include "model/analysis/stalls/lookout.h"
#include "model/base/clock.h"
#include "model/base/shell.h"
#include "model/base/text.h"
#include "model/base/units.h"
#include "model/formats/capture/store.h"
#include "tui/cli/notes.h"

#define PUMP_NS (100 * MS_NS)
/* New processes wait for dstop, and a command starts most of its own at first. */
#define EAGER_PUMP_NS (20 * MS_NS)
#define EAGER_NS (2 * SECOND_NS)
#define BEFORE_NS (3 * SECOND_NS)
#define AFTER_NS (2 * SECOND_NS)
/* The attach and the first reading of libraries are no part of what waiting costs. */
#define COST_FROM_NS (2 * SECOND_NS)
#define COST_TOLD_NS (7 * SECOND_NS)

enum {
    EVENTS_BYTES = 128 << 20,
    /* Enough to show the beat of a slow camera. */
    BEFORE_FRAMES = 12,
    MOST_TRIMS = 16
};

struct standby {
    struct session *session;
    struct trace *trace;
    const struct options *options;
    const volatile sig_atomic_t *stop;
    struct lookout *lookout;
    struct lookout_news news;
    int64_t cost_from_ns, cost_from_cpu_ns; /* 0 until the first */
    bool told_cost;
};

static void tell(const char *text)
{
    char clean[4096];
    fprintf(stderr, "%s\n", text_clean(text, clean, sizeof clean));
}

static bool is_going(const struct standby *standby)
{
    return !*standby->stop && session_running(standby->session);
}

static void pump(const struct standby *standby, int64_t until_ns)
{
    int64_t now_ns = standby->trace->window.to_ns;
    clock_sleep_ns(
        max_ns(min_ns(now_ns < EAGER_NS ? EAGER_PUMP_NS : PUMP_NS, until_ns - now_ns), 0));
    session_pump(standby->session);
}

/* Trimming moves every slice, so it waits until an eighth can go. */
static void let_go(struct standby *standby)
{
    struct trace *trace = standby->trace;
    int64_t kept_ns = lookout_history_ns(standby->lookout), from_ns = trace->window.from_ns;
    if (span_length_ns(trace->window) > kept_ns + kept_ns / 8)
        trace_trim(trace, trace->window.to_ns - kept_ns);
    for (int n = 0; n < MOST_TRIMS && trace_memory_bytes(trace) > EVENTS_BYTES &&
                    span_length_ns(trace->window) > AFTER_NS;
         n++)
        trace_trim(trace, trace->window.from_ns + span_length_ns(trace->window) / 8);
    if (trace->window.from_ns == from_ns)
        return;
    struct renumbering renumbering;
    if (forget_ended(trace, proc_has_thread, &renumbering))
        session_renumber(standby->session, &renumbering);
    forget_release(&renumbering);
}

static void tell_cost(struct standby *standby, const char *verb)
{
    struct rusage usage = {0};
    int64_t waited_ns = standby->trace->window.to_ns - standby->cost_from_ns;
    standby->told_cost = true;
    if (standby->cost_from_ns == 0 || waited_ns < SECOND_NS || getrusage(RUSAGE_SELF, &usage) != 0)
        return;
    int64_t used_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - standby->cost_from_cpu_ns;
    fprintf(stderr, "Waiting %s dstop %.1f%% of a core and %s of memory.\n", verb,
            100.0 * (double)used_ns / (double)waited_ns,
            units_bytes((uint64_t)usage.ru_maxrss << 10).text);
}

static void mind_cost(struct standby *standby)
{
    int64_t now_ns = standby->trace->window.to_ns;
    if (standby->cost_from_ns == 0 && now_ns >= COST_FROM_NS) {
        standby->cost_from_ns = now_ns;
        standby->cost_from_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    }
    if (!standby->told_cost && now_ns >= COST_TOLD_NS)
        tell_cost(standby, "costs");
}

/* Whether the wait is over. */
static bool look(struct standby *standby, bool last)
{
    struct lookout_news *news = &standby->news;
    if (trace_commit(standby->trace))
        lookout_poll(standby->lookout, standby->trace, last, news);
    else
        news->event = LOOKOUT_FAILED;
    if (news->event == LOOKOUT_TELLS && !last)
        tell(news->text);
    return news->event != LOOKOUT_QUIET && news->event != LOOKOUT_TELLS;
}

/* Frames also stop when a stream or a program is about to end. Asks a new lookout whether the stall
 * stands, and takes what is known of it now. */
static bool stands(struct standby *standby)
{
    struct lookout *second = lookout_open(&standby->options->when, (struct analysis_options){0});
    struct lookout_news now = {.event = LOOKOUT_FAILED};
    if (second && trace_commit(standby->trace))
        lookout_poll(second, standby->trace, false, &now);
    lookout_close(second);
    if (now.event == LOOKOUT_FIRED)
        standby->news.stall = now.stall;
    else if (now.event != LOOKOUT_FAILED && standby->news.stall.unended)
        standby->news.event = LOOKOUT_QUIET;
    return standby->news.event == LOOKOUT_FIRED;
}

/* Goes on for a while after the stall's end, or after it was found if it has none. */
static void see_out(struct standby *standby)
{
    int64_t until_ns = standby->news.stall.span.to_ns + AFTER_NS;
    while (standby->trace->window.to_ns < until_ns && is_going(standby))
        pump(standby, until_ns);
}

/* Leaves what came of it in `news`, with the session stopped. */
static void wait_for_it(struct standby *standby)
{
    struct trace *trace = standby->trace;
    int64_t until_ns = standby->options->duration_ns > 0 ? standby->options->duration_ns : TIME_MAX;
    bool over = false;
    while (!over && trace->window.to_ns < until_ns && is_going(standby)) {
        pump(standby, until_ns);
        mind_cost(standby);
        if (!lookout_due(standby->lookout, trace))
            continue;
        over = look(standby, false);
        if (!over) {
            let_go(standby);
        } else if (standby->news.event == LOOKOUT_FIRED) {
            see_out(standby);
            over = stands(standby);
        }
    }
    if (standby->news.event != LOOKOUT_REFUSED &&
        (!standby->told_cost || trace->window.to_ns > 2 * COST_TOLD_NS))
        tell_cost(standby, "cost");
    session_stop(standby->session);
    if (!over)
        look(standby, true);
    else if (!trace_commit(trace))
        standby->news.event = LOOKOUT_FAILED;
}

static bool save(struct standby *standby, struct destination *destination, struct error *error)
{
    struct trace *trace = standby->trace;
    const struct stall *stall = &standby->news.stall;
    struct span span = span_clip(
        trace->window,
        (struct span){stall->span.from_ns - max_ns(BEFORE_NS, BEFORE_FRAMES * stall->usual_ns),
                      TIME_MAX});
    condition_note(trace, &standby->options->when);
    tell(stall->evidence);
    if (!store_save(trace, span, destination_name_capture(destination), destination->replace,
                    error))
        return false;
    notes_print(trace, stderr);
    fprintf(stderr, "Saved %s around it, after a wait of %s", units_time(span_length_ns(span)).text,
            units_time(trace->window.to_ns).text);
    destination_tell(destination);
    return true;
}

static enum status conclude(struct standby *standby, struct destination *destination,
                            struct error *error)
{
    const struct trace *trace = standby->trace;
    const struct options *options = standby->options;
    if (standby->news.event == LOOKOUT_FIRED)
        return save(standby, destination, error) ? STATUS_DONE : STATUS_FAILED;
    if (standby->news.event == LOOKOUT_FAILED) {
        error_set(error, "out of memory. Record less, with --no-calls or --no-stacks");
        return STATUS_FAILED;
    }
    /* What could not be recorded may be the reason. */
    notes_print_lasting(trace, stderr);
    if (standby->news.event == LOOKOUT_REFUSED) {
        error_set(error, "%s", standby->news.text);
        return STATUS_USAGE;
    }
    bool in_full = options->duration_ns > 0 && trace->window.to_ns >= options->duration_ns;
    error_set(error, "nothing met --when %s in %s%s, so no file was written%s",
              shell_word(options->when.text).text, units_time(trace->window.to_ns).text,
              in_full          ? ""
              : *standby->stop ? ", when the wait was stopped"
                               : ", when the target ended",
              lookout_watches(standby->lookout)
                  ? ""
                  : ". Nothing kept a steady beat in that time, so there was no gap to watch");
    return STATUS_UNEXPECTED;
}

enum status standby_run(struct session *session, struct trace *trace, const struct options *options,
                        struct destination *destination, const volatile sig_atomic_t *stop,
                        struct error *error)
{
    struct standby standby = {.session = session, .trace = trace, .options = options, .stop = stop};
    standby.lookout = lookout_open(&options->when, (struct analysis_options){0});
    char text[512];
    snprintf(text, sizeof text,
             "Waiting for %s%s%s. Ctrl-C gives up. To cost less, stacks are sampled less often.",
             options->when.text, options->duration_ns > 0 ? ", at most " : "",
             options->duration_ns > 0 ? units_time(options->duration_ns).text : "");
    tell(text);
    if (standby.lookout)
        wait_for_it(&standby);
    else
        standby.news.event = LOOKOUT_FAILED;
    session_stop(session);
    enum status status = conclude(&standby, destination, error);
    lookout_close(standby.lookout);
    return status;
}
