/* Drives the path that a user's recording takes: a late attach, a file, a load. Each trial has a
 * pipeline of its own. A second window shows that the first left the processes fit to be recorded.
 * It enters only its own children. */
#include "capture/doctor/selftest.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/doctor/selftest_child.h"
#include "capture/doctor/selftest_counters.h"
#include "capture/doctor/selftest_orin.h"
#include "capture/orin/orin.h"
#include "capture/session/session.h"
#include "model/base/clock.h"
#include "model/formats/capture/store.h"
#include "model/formats/load.h"

#define WINDOW_NS SECOND_NS
#define SETTLE_MOST_NS (20 * SECOND_NS) /* for CUPTI or GStreamer to start on a slow board */
#define AFTER_PROGRAM_NS (200 * MS_NS)
#define PUMP_NS (20 * MS_NS)
#define REST_NS (300 * MS_NS)

/* But for the first, one that uses CUDA is not run without a GPU. */
static const struct selftest_trial {
    const char *topic;
    enum selftest_work work;
    void (*verify)(const struct selftest_window *window);
    bool twice, light, counters;
    unsigned orin_sources;      /* bits: those that it needs */
    bool rival;                 /* a second pipeline runs beside it */
    const char *const *program; /* runs within the window */
} trials[] = {
    {"window", SELFTEST_LAUNCHES, .verify = selftest_verify, .twice = true},
    {"graphs", SELFTEST_GRAPHS, .verify = selftest_verify_graphs, .light = true},
    {"counters", SELFTEST_LAUNCHES, .verify = selftest_counters, .counters = true},
    {"residency", SELFTEST_LAUNCHES, .verify = selftest_orin_residency,
     .orin_sources = 1 << ORIN_RESIDENCY, .rival = true},
    {"VIC", SELFTEST_NO_CUDA, .verify = selftest_orin_vic, .orin_sources = 1 << ORIN_JOBS,
     .program = selftest_orin_convert},
    {"codecs", SELFTEST_NO_CUDA, .verify = selftest_orin_codecs, .orin_sources = 1 << ORIN_JOBS,
     .program = selftest_orin_transcode},
};

struct selftest {
    struct findings *findings;
    const char *cupti;
    bool gpu; /* the first trial found one */
    unsigned pipelines, unharmed;
    char folder[PATH_MAX - 64];

    /* Of the trial that is under way. */
    const struct selftest_trial *trial;
    struct selftest_child pipeline, program;
    int program_cause; /* the errno of its start */
    struct selftest_window window;
    char path[PATH_MAX];
};

/* Whether kernels have begun to arrive, or a note says that they will not. */
static bool has_settled(const struct trace *trace)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (trace->notes.items[i].level == NOTE_INCOMPLETE)
            return true;
    for (size_t i = 0; i < trace->streams.count; i++)
        if (trace->streams.items[i].lane != NO_ID)
            return true;
    return selftest_verify_graph_warning(trace) != NULL;
}

static void run_program(struct selftest *selftest, struct session *session, struct trace *trace)
{
    int64_t give_up_ns = clock_now_ns() + SETTLE_MOST_NS;
    selftest->window.program_life.from_ns = trace->window.to_ns;
    selftest->program_cause =
        selftest_child_start_program(&selftest->program, selftest->trial->program);
    selftest->window.program_pid = selftest->program.pid;
    for (bool ended = false; !ended; session_pump(session)) {
        clock_sleep_ns(PUMP_NS);
        ended = selftest_child_end_program(&selftest->program, clock_now_ns() > give_up_ns);
    }
    selftest->window.program_life.to_ns = trace->window.to_ns;
}

static bool pump_window(struct selftest *selftest, struct session *session, struct store *store,
                        struct trace *trace, struct error *error)
{
    if (selftest->trial->program)
        run_program(selftest, session, trace);
    int64_t give_up_ns = clock_now_ns() + SETTLE_MOST_NS;
    int64_t end_ns = clock_now_ns() + (selftest->trial->program ? AFTER_PROGRAM_NS : WINDOW_NS);
    for (int64_t now_ns; (now_ns = clock_now_ns()) < end_ns; clock_sleep_ns(PUMP_NS)) {
        session_pump(session);
        if (selftest->window.gpu && !has_settled(trace) && now_ns < give_up_ns)
            end_ns = clock_now_ns() + WINDOW_NS;
    }
    if (!store_append(store, trace, error))
        return false;
    session_stop(session);
    return store_finish(store, trace, error);
}

static bool record(struct selftest *selftest, struct error *error)
{
    struct session_options options = {
        .pids = &selftest->pipeline.pid,
        .pid_count = 1,
        .output_fd = -1,
        .sources = selftest->trial->light ? kinds_sources_with(SOURCE_IS_GPU_WORK) : ALL_SOURCES,
        .meters = true,
        .counters = selftest->trial->counters,
        .whole_graphs = selftest->trial->light,
        .cupti = selftest->cupti};
    struct trace *trace = trace_open();
    if (!trace)
        return error_set(error, "out of memory");
    struct store *store = store_open(selftest->path, true, error);
    struct session *session = store ? session_open(&options, error) : NULL;
    bool ok = session && session_start(session, trace, error) &&
              pump_window(selftest, session, store, trace, error);
    if (session)
        session_close(session);
    if (store)
        store_close(store);
    trace_close(trace);
    return ok;
}

static void verify_window(struct selftest *selftest)
{
    const struct selftest_trial *trial = selftest->trial;
    if (trial->program && selftest->program_cause)
        findings_untested(selftest->findings, FINDING_WARNING, trial->topic,
                          "%s cannot be started: %s. Run: sudo apt install gstreamer1.0-tools",
                          trial->program[0], strerror(selftest->program_cause));
    else if (trial->program && selftest->program.status != 0)
        findings_untested(selftest->findings, FINDING_WARNING, trial->topic,
                          "%s could not run NVIDIA's elements. An Orin Nano has no encoder; "
                          "otherwise run: sudo apt install nvidia-l4t-gstreamer",
                          trial->program[0]);
    else
        trial->verify(&selftest->window);
}

/* `number` is 0 for the only one. */
static bool try_window(struct selftest *selftest, int number)
{
    struct findings *findings = selftest->findings;
    struct error error;
    char topic[24];
    unsigned failures = findings->counts[FINDING_FAILURE];
    snprintf(topic, sizeof topic, "%s%s%.0d", selftest->trial->topic, number ? " " : "", number);
    snprintf(selftest->path, sizeof selftest->path, "%s/%s.db", selftest->folder,
             selftest->trial->topic);
    struct trace *trace =
        record(selftest, &error)
            ? load_file(selftest->path, (struct load_options){.span = {TIME_MIN, TIME_MAX}}, &error)
            : NULL;
    selftest->window.topic = topic;
    selftest->window.trace = trace;
    if (trace)
        verify_window(selftest);
    else
        findings_add(findings, FINDING_FAILURE, topic, "%s", error.text);
    selftest->window.topic = NULL;
    trace_close(trace);
    if (selftest->window.gpu)
        clock_sleep_ns(REST_NS); /* in which CUPTI leaves the worker */
    bool passed = findings->counts[FINDING_FAILURE] == failures;
    if (!passed && access(selftest->path, F_OK) == 0)
        findings_add(findings, FINDING_NOTE, "file", "kept for a bug report: %s", selftest->path);
    else
        unlink(selftest->path);
    return passed;
}

/* Whether the trial can go on. */
static bool start_pipeline(struct selftest *selftest, struct selftest_child *pipeline)
{
    const struct selftest_trial *trial = selftest->trial;
    enum selftest_gpu state = selftest_child_start_pipeline(pipeline, trial->work);
    if (state == SELFTEST_BROKEN)
        return findings_add(selftest->findings, FINDING_FAILURE, "pipeline",
                            "it did not start, though dstop had not touched it: %s. Check that "
                            "this user can run CUDA programs",
                            pipeline->line + 1);
    selftest->window =
        (struct selftest_window){.findings = selftest->findings, .gpu = state == SELFTEST_GPU};
    if (trial != trials) {
        bool fit = state == SELFTEST_GPU || trial->work == SELFTEST_NO_CUDA;
        if (!fit)
            findings_untested(selftest->findings, FINDING_WARNING, trial->topic,
                              "the driver lacks a call that it needs");
        return fit;
    }
    selftest->gpu = state == SELFTEST_GPU;
    if (selftest->gpu)
        return findings_add(selftest->findings, FINDING_OK, "pipeline", "two processes, on %s",
                            pipeline->line + 1);
    return findings_add(selftest->findings, FINDING_WARNING, "pipeline",
                        "two processes, but CUDA finds no GPU: GPU lanes are not tested");
}

static void record_pipeline(struct selftest *selftest)
{
    const struct selftest_trial *trial = selftest->trial;
    bool ready = start_pipeline(selftest, &selftest->pipeline);
    if (ready && try_window(selftest, trial->twice) && trial->twice)
        try_window(selftest, 2);
    bool unharmed = selftest_child_end_pipeline(&selftest->pipeline);
    selftest->pipelines += ready;
    selftest->unharmed += ready && unharmed;
    if (ready && !unharmed)
        findings_add(selftest->findings, FINDING_FAILURE, "no harm",
                     "the pipeline was harmed%s: %s. On this machine, record a pipeline that "
                     "matters only with --no-cupti, or try --keep-cupti on one that can be "
                     "restarted",
                     trial->work == SELFTEST_GRAPHS ? " as it replayed graphs" : "",
                     selftest->pipeline.line + 1);
}

static bool can_run(const struct selftest *selftest, const struct selftest_trial *trial)
{
    for (enum orin_source source = 0; source < ORIN_SOURCES; source++) {
        if (!(trial->orin_sources >> source & 1))
            continue;
        struct feed_status status = orin_try(source);
        if (status.state != FEED_ON)
            return findings_untested(selftest->findings,
                                     status.state == FEED_FAILED ? FINDING_WARNING : FINDING_NOTE,
                                     trial->topic, "%s", status.problem.text);
    }
    return trial == trials || trial->work == SELFTEST_NO_CUDA || selftest->gpu ||
           findings_untested(selftest->findings, FINDING_NOTE, trial->topic, "it needs a GPU");
}

static void run_trial(struct selftest *selftest, const struct selftest_trial *trial)
{
    struct selftest_child rival;
    selftest->trial = trial;
    if (!can_run(selftest, trial))
        return;
    if (!trial->rival || start_pipeline(selftest, &rival))
        record_pipeline(selftest);
    if (trial->rival)
        selftest_child_end_pipeline(&rival);
}

bool selftest_run(struct findings *findings, const char *cupti)
{
    struct selftest selftest = {.findings = findings, .cupti = cupti};
    const char *scratch = getenv("TMPDIR");
    snprintf(selftest.folder, sizeof selftest.folder, "%s/dstop-self-test-XXXXXX",
             scratch && scratch[0] ? scratch : "/tmp");
    if (!mkdtemp(selftest.folder))
        return findings_add(findings, FINDING_FAILURE, "file",
                            "cannot make a temporary folder: %s. Name a writable one in TMPDIR",
                            strerror(errno));
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        run_trial(&selftest, &trials[i]);
    if (selftest.pipelines && selftest.unharmed == selftest.pipelines)
        findings_add(findings, FINDING_OK, "no harm", "each pipeline ran on%s and exited 0",
                     selftest.gpu ? " with right results" : "");
    rmdir(selftest.folder);
    return selftest.gpu;
}
