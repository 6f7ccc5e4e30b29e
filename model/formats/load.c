/* Drives a reader over a file. One pass reads it all. For a part of a file, a survey first finds
 * where its time begins, unless it has an index; and further passes reach back for the calls and
 * ranges that launched the part's first GPU work. A file with times in another clock is read again
 * without them. */
#include "model/formats/load.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "model/base/clock.h"
#include "model/base/units.h"
#include "model/formats/staging.h"
#include "model/trace/correlation.h"

#define STEP_NS (20 * MS_NS)
#define FIRST_SCREEN_NS (100 * MS_NS)
#define FIRST_LEAD_NS (100 * MS_NS)
#define LAST_LEAD_NS (50 * SECOND_NS)
/* Weighing a trace visits every lane, so this much reading for each lies between two. */
#define WEIGHING_A_LANE_NS US_NS

enum {
    LEAD_GROWTH = 8,
    SLICES_A_LANE_VISIT = 4
};

struct load {
    struct ingest ingest;
    struct span asked; /* counted from the trace's zero */
    struct staging staging;
    const struct reader *reader;
    void *state;
    char *path;
    bool surveyed, restarted, done;
    uint64_t commit_due; /* slices */
    int64_t weighing_due_ns;
};

/* Rows grow by half, and analyses need room too, so events get only a share of any limit. */
uint64_t load_memory_bytes(uint64_t free_bytes)
{
    struct rlimit limits[] = {{RLIM_INFINITY, 0}, {RLIM_INFINITY, 0}};
    getrlimit(RLIMIT_AS, &limits[0]);
    getrlimit(RLIMIT_DATA, &limits[1]);
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    if (free_bytes < bytes)
        bytes = free_bytes;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].rlim_cur < bytes)
            bytes = limits[i].rlim_cur;
    return bytes / 5 * 3;
}

static bool asks_for_part(const struct load *load)
{
    return load->asked.from_ns > 0 || load->asked.to_ns < TIME_MAX;
}

static int64_t after_zero_ns(const struct trace *trace, int64_t offset_ns)
{
    return offset_ns > TIME_MAX - trace->zero_ns ? TIME_MAX : trace->zero_ns + offset_ns;
}

/* Narrows the window, once the file's own is known, to what was asked for. */
static bool aim(struct load *load, struct error *error)
{
    struct ingest *ingest = &load->ingest;
    struct trace *trace = ingest->trace;
    if (load->asked.from_ns > 0) {
        int64_t from_ns = after_zero_ns(trace, load->asked.from_ns);
        if (from_ns >= trace->window.to_ns)
            return error_set(error, "%s ends at %s. Give --from an earlier time", load->path,
                             units_time(trace->window.to_ns - trace->zero_ns).text);
        ingest->span.from_ns = from_ns;
        ingest->lead = (struct span){from_ns - FIRST_LEAD_NS, from_ns};
    }
    if (load->asked.to_ns < TIME_MAX) {
        ingest->span.to_ns = after_zero_ns(trace, max_ns(load->asked.to_ns, 0));
        if (ingest->span.to_ns <= trace->window.from_ns)
            return error_set(error, "%s begins at %s. Give --to a later time", load->path,
                             units_time(trace->window.from_ns - trace->zero_ns).text);
    }
    ingest->wants_span = true;
    trace->window = span_clip(trace->window, ingest->span);
    return true;
}

static bool start(struct load *load, struct span believed, struct error *error)
{
    struct ingest *ingest = &load->ingest;
    *ingest = (struct ingest){
        .trace = ingest->trace,
        .path = load->path,
        .memory_bytes = ingest->memory_bytes,
        .span = SPAN_ALL,
        .lead = {TIME_MIN, TIME_MIN},
        .extent = SPAN_NONE,
        .believed = believed,
        .whole_ns = TIME_MIN,
    };
    ingest->trace->loaded_ns = TIME_MIN;
    load->reader = load->staging.reader;
    if (!(load->state = load->reader->open(ingest, load->staging.file, error)))
        return false;
    ingest->wants_span = !asks_for_part(load);
    load->surveyed = !load->reader->indexed && asks_for_part(load);
    if (load->reader->indexed && !aim(load, error))
        return false;
    return load->reader->begin_pass(load->state, error);
}

struct load *load_open(const char *path, struct load_options options, struct trace *trace,
                       struct error *error)
{
    struct load *load = calloc(1, sizeof *load);
    if (!load || !(load->path = strdup(staging_name(path)))) {
        free(load);
        error_set(error, "out of memory");
        return NULL;
    }
    load->asked = options.span;
    load->ingest.trace = trace;
    load->ingest.memory_bytes =
        options.memory_bytes ? options.memory_bytes : load_memory_bytes(UINT64_MAX);
    if (staging_open(&load->staging, path, options.progress, error) && start(load, SPAN_ALL, error))
        return load;
    load_close(load);
    return NULL;
}

static bool lacks_a_launch(const struct trace *trace)
{
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        if (lane->kind != LANE_STREAM || lane_count(lane) == 0)
            continue;
        struct slice first = row_slice(lane->rows.items[0], 0);
        if (first.arg != 0 && correlation_launch(trace, lane->process, first, NO_ID).lane == NO_ID)
            return true;
    }
    return false;
}

/* Aims the ingest at an earlier stretch of calls and ranges, if one is needed. */
static bool reach_back(struct ingest *ingest)
{
    if (ingest->lead.from_ns <= ingest->extent.from_ns)
        return false;
    int64_t lead_ns = ingest->span.from_ns - ingest->lead.from_ns;
    if (lead_ns >= LAST_LEAD_NS || !lacks_a_launch(ingest->trace))
        return false;
    ingest->wants_span = false;
    ingest->lead =
        (struct span){ingest->span.from_ns - lead_ns * LEAD_GROWTH, ingest->lead.from_ns};
    return true;
}

static void finish(struct load *load)
{
    struct ingest *ingest = &load->ingest;
    load->reader->finish(load->state);
    if (ingest->refused)
        trace_add_note(ingest->trace, NOTE_INCOMPLETE, "bad-events", NO_ID,
                       "events left out because their times or references are impossible: %" PRIu64,
                       ingest->refused);
    if (ingest->astray)
        trace_add_note(ingest->trace, NOTE_WARNING, "stray-times", NO_ID,
                       "events left out because their times lie far from all the others, as in "
                       "another clock: %" PRIu64,
                       ingest->astray);
    ingest->trace->loaded_ns = TIME_MAX;
    load->done = true;
}

static bool start_again(struct load *load, struct span believed, struct error *error)
{
    load->reader->close(load->state);
    load->state = NULL;
    load->restarted = true;
    return trace_clear(load->ingest.trace) ? start(load, believed, error)
                                           : error_set(error, "out of memory");
}

static bool end_pass(struct load *load, struct error *error)
{
    struct ingest *ingest = &load->ingest;
    struct trace *trace = ingest->trace;
    bool first = ingest->pass++ == 0;
    if (first && !ingest->framed) {
        struct span believed = strays_believed(&ingest->strays);
        if (believed.to_ns < TIME_MAX && !load->restarted && !trace->failed)
            return start_again(load, believed, error);
        if (ingest->extent.from_ns > ingest->extent.to_ns)
            ingest->extent = (struct span){0, 0};
        trace->window = ingest->extent;
        trace->zero_ns = ingest->extent.from_ns;
    }
    if (first && load->surveyed)
        return aim(load, error) && load->reader->begin_pass(load->state, error);
    trace_commit(trace);
    if (!trace->failed && reach_back(ingest))
        return load->reader->begin_pass(load->state, error);
    finish(load);
    return true;
}

/* Makes what was read drawable. A commit visits every lane and may lay slices again, so the next
 * waits until enough has been read to pay for as much. */
static void commit(struct load *load)
{
    struct ingest *ingest = &load->ingest;
    struct trace *trace = ingest->trace;
    uint64_t moved = trace->moved;
    trace_commit(trace);
    load->commit_due = trace->lanes.count * SLICES_A_LANE_VISIT + (trace->moved - moved);
    ingest->uncommitted = 0;
    /* Work near a cut may still lack its launch, so such a part is shown only when whole. */
    if (ingest->span.from_ns == TIME_MIN)
        trace->loaded_ns = ingest->whole_ns;
}

static bool has_screen(const struct trace *trace)
{
    return trace->loaded_ns >= trace->window.from_ns + FIRST_SCREEN_NS;
}

static bool still_fits(struct load *load, struct error *error)
{
    const struct trace *trace = load->ingest.trace;
    int64_t now_ns = clock_now_ns();
    if (!load->done && !trace->failed && now_ns < load->weighing_due_ns)
        return true;
    load->weighing_due_ns = now_ns + (int64_t)trace->lanes.count * WEIGHING_A_LANE_NS;
    return ingest_fits(&load->ingest, 0, error);
}

enum load_state load_step(struct load *load, struct error *error)
{
    struct ingest *ingest = &load->ingest;
    struct trace *trace = ingest->trace;
    int64_t deadline_ns = clock_now_ns() + STEP_NS;
    bool had_screen = has_screen(trace);
    while (!load->done && !trace->failed && had_screen == has_screen(trace) &&
           clock_now_ns() < deadline_ns) {
        enum reader_state state = load->reader->step(load->state, error);
        if (state == READER_FAILED || (state == READER_END && !end_pass(load, error)))
            return LOAD_FAILED;
        if (!load->done && ingest->uncommitted > load->commit_due)
            commit(load);
    }
    if (!still_fits(load, error))
        return LOAD_FAILED;
    if (load->done)
        return LOAD_DONE;
    return trace->loaded_ns > trace->window.from_ns ? LOAD_PARTIAL : LOAD_READING;
}

double load_progress(const struct load *load)
{
    double passes = load->surveyed ? 2 : 1;
    double progress = (load->ingest.pass + load->ingest.progress) / passes;
    return load->done ? 1 : progress < 0.99 ? progress : 0.99;
}

void load_close(struct load *load)
{
    if (!load)
        return;
    if (load->state)
        load->reader->close(load->state);
    staging_close(&load->staging);
    free(load->path);
    free(load);
}

struct trace *load_file(const char *path, struct load_options options, struct error *error)
{
    struct trace *trace = trace_open();
    if (!trace) {
        error_set(error, "out of memory");
        return NULL;
    }
    struct load *load = load_open(path, options, trace, error);
    enum load_state state = load ? LOAD_READING : LOAD_FAILED;
    while (state != LOAD_FAILED && state != LOAD_DONE)
        state = load_step(load, error);
    load_close(load);
    if (state == LOAD_DONE)
        return trace;
    trace_close(trace);
    return NULL;
}
