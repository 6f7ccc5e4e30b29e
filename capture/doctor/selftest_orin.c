/* A kernel may be preempted, but it starts and ends while its own process holds the GPU. CUPTI and
 * the driver's trace reach dstop's clock by different ways, so that tests both clocks too. */
#include "capture/doctor/selftest_orin.h"

#include <string.h>

#include "capture/doctor/selftest_target.h"
#include "capture/orin/orin.h"
#include "model/trace/hardware.h"

#define AGREE_NS (100 * US_NS) /* a tenth of a time slice */
#define SOURCE                                                                                     \
    "gst-launch-1.0", "-q", "videotestsrc", "num-buffers=30", "!",                                 \
        "video/x-raw,width=1280,height=720", "!", "nvvidconv", "!",                                \
        "video/x-raw(memory:NVMM),format=NV12,width=640,height=360", "!"

enum {
    FRAMES = 30,
    KERNELS_LEAST = 10,
    STRAYS_IN_100 = 2, /* of the kernels */
};

const char *const selftest_orin_convert[] = {SOURCE, "fakesink", NULL};
const char *const selftest_orin_transcode[] = {SOURCE, "nvv4l2h264enc", "!", "nvv4l2decoder",
                                               "!",    "fakesink",      NULL};

struct turn_tally {
    const struct trace *trace;
    const struct lane *turns;
    size_t own_turns, rival_turns, kernels, strays;
    int64_t farthest_ns; /* of the kernels that are no strays */
    uint64_t lost;
};

typedef void slice_visitor(const struct lane *lane, struct slice slice, void *context);

static void visit_kind(const struct trace *trace, const struct lane *lane, enum slice_kind kind,
                       slice_visitor *visit, void *context)
{
    for (size_t r = 0; r < lane->rows.count; r++)
        for (size_t i = 0; i < row_count(lane->rows.items[r]); i++)
            if (trace_label(trace, row_slice(lane->rows.items[r], i).label)->kind == kind)
                visit(lane, row_slice(lane->rows.items[r], i), context);
}

static void count_lost(const struct lane *lane, struct slice slice, void *context)
{
    (void)lane;
    *(uint64_t *)context += slice.arg;
}

/* Fails for the warning of a source that has gone wrong. */
static bool is_sound(const struct selftest_window *window, enum orin_source source)
{
    const struct trace *trace = window->trace;
    for (size_t i = 0; i < trace->notes.count; i++) {
        const struct note *note = &trace->notes.items[i];
        if (note->level != NOTE_INFO && strcmp(trace_text(trace, note->id), orin_note(source)) == 0)
            return findings_add(window->findings, FINDING_FAILURE, window->topic, "%s",
                                trace_text(trace, note->text));
    }
    return true;
}

static void count_turn(const struct lane *lane, struct slice turn, void *context)
{
    struct turn_tally *tally = context;
    const struct trace *trace = tally->trace;
    bool own = false;
    (void)lane;
    for (size_t i = 0; i < trace->processes.count; i++)
        own |= (uint32_t)trace->processes.items[i].pid == turn.arg;
    tally->own_turns += own;
    tally->rival_turns +=
        !own && turn.arg &&
        strcmp(trace_text(trace, trace_label(trace, turn.label)->name), SELFTEST_WORKER) == 0;
}

/* How far a moment is from a turn of that process: TIME_MAX if too far, -1 if it may be lost. */
static int64_t distance_ns(const struct turn_tally *tally, int32_t pid, int64_t time_ns)
{
    int64_t least_ns = TIME_MAX;
    for (size_t r = 0; r < tally->turns->rows.count; r++) {
        const struct row *row = tally->turns->rows.items[r];
        size_t end = row_starting_from(row, time_ns + AGREE_NS);
        for (size_t i = row_open_from(row, time_ns - AGREE_NS); i < end; i++) {
            struct slice turn = row_slice(row, i);
            if (trace_label(tally->trace, turn.label)->kind != SLICE_RESIDENT)
                return -1;
            if (turn.arg == (uint32_t)pid)
                least_ns = min_ns(
                    least_ns, max_ns(0, max_ns(turn.start_ns - time_ns, time_ns - turn.end_ns)));
        }
    }
    return least_ns;
}

static void place_kernel(const struct lane *lane, struct slice kernel, void *context)
{
    struct turn_tally *tally = context;
    int32_t pid = tally->trace->processes.items[lane->process].pid;
    int64_t start_ns = distance_ns(tally, pid, kernel.start_ns);
    int64_t end_ns = distance_ns(tally, pid, kernel.end_ns);
    if (start_ns < 0 || end_ns < 0 || kernel.start_ns <= tally->trace->window.from_ns ||
        kernel.end_ns >= tally->trace->window.to_ns)
        return;
    tally->kernels++;
    if (max_ns(start_ns, end_ns) > AGREE_NS)
        tally->strays++;
    else
        tally->farthest_ns = max_ns(tally->farthest_ns, max_ns(start_ns, end_ns));
}

void selftest_orin_residency(const struct selftest_window *window)
{
    const struct trace *trace = window->trace;
    uint32_t lane = hardware_residency(trace);
    if (!is_sound(window, ORIN_RESIDENCY))
        return;
    static const struct lane no_turns;
    struct turn_tally tally = {.trace = trace,
                               .turns = lane == NO_ID ? &no_turns : &trace->lanes.items[lane]};
    visit_kind(trace, tally.turns, SLICE_RESIDENT, count_turn, &tally);
    visit_kind(trace, tally.turns, SLICE_ENGINE_LOST, count_lost, &tally.lost);
    bool whole = tally.own_turns && tally.rival_turns && !tally.lost;
    findings_add(window->findings, whole ? FINDING_OK : FINDING_FAILURE, window->topic,
                 "%zu turns of the pipeline, %zu of a second one that was not recorded, %llu "
                 "entries lost",
                 tally.own_turns, tally.rival_turns, (unsigned long long)tally.lost);
    for (size_t i = 0; i < trace->lanes.count; i++)
        visit_kind(trace, &trace->lanes.items[i], SLICE_KERNEL, place_kernel, &tally);
    if (tally.kernels < KERNELS_LEAST) {
        findings_untested(window->findings, FINDING_WARNING, window->topic,
                          "the clocks, since CUPTI gave too few kernels to compare");
        return;
    }
    findings_add(window->findings,
                 tally.strays * 100 <= tally.kernels * STRAYS_IN_100 ? FINDING_OK : FINDING_FAILURE,
                 window->topic,
                 "%zu of %zu kernels start and end in their own process's turns, to within %lld "
                 "us; the clocks may differ by %lld us",
                 tally.kernels - tally.strays, tally.kernels,
                 (long long)((tally.farthest_ns + US_NS - 1) / US_NS),
                 (long long)(AGREE_NS / US_NS));
}

struct job_tally {
    const struct selftest_window *window;
    size_t jobs, timely;
    uint64_t lost;
};

/* A job that began before its submission is not recorded as one, but as a loss. */
static void count_job(const struct lane *lane, struct slice job, void *context)
{
    struct job_tally *tally = context;
    struct job_submitter submitter = hardware_submitter(tally->window->trace, job);
    struct span life = tally->window->program_life;
    (void)lane;
    if (submitter.pid != tally->window->program_pid)
        return;
    tally->jobs++;
    tally->timely += submitter.tid && submitter.time_ns >= life.from_ns &&
                     job.end_ns > job.start_ns && job.end_ns <= life.to_ns;
}

/* A board with two of a kind may use either. */
static void verify_jobs(const struct selftest_window *window, const char *engine)
{
    const struct trace *trace = window->trace;
    struct job_tally tally = {.window = window};
    for (size_t i = 0; i < trace->lanes.count; i++) {
        const struct lane *lane = &trace->lanes.items[i];
        if (lane->kind != LANE_ENGINE ||
            strncasecmp(trace_text(trace, trace->meters.items[lane->owner].key), engine,
                        strlen(engine)) != 0)
            continue;
        visit_kind(trace, lane, SLICE_JOB, count_job, &tally);
        visit_kind(trace, lane, SLICE_ENGINE_LOST, count_lost, &tally.lost);
    }
    bool whole = tally.jobs >= FRAMES / 2 && tally.timely == tally.jobs && !tally.lost;
    findings_add(window->findings, whole ? FINDING_OK : FINDING_FAILURE, window->topic,
                 "%d frames gave %zu %s jobs with the right pid; %zu ran between their submission "
                 "and the program's end; %llu records lost",
                 FRAMES, tally.jobs, engine, tally.timely, (unsigned long long)tally.lost);
}

void selftest_orin_vic(const struct selftest_window *window)
{
    if (is_sound(window, ORIN_JOBS))
        verify_jobs(window, "VIC");
}

void selftest_orin_codecs(const struct selftest_window *window)
{
    if (!is_sound(window, ORIN_JOBS))
        return;
    verify_jobs(window, "encoder");
    verify_jobs(window, "decoder");
}
