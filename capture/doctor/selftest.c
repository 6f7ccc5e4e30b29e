/* Drives the path that a user's recording takes: a late attach, a file, a load. The second window
 * shows that the first left the processes fit to be recorded. It enters only its own children. */
#include "capture/doctor/selftest.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/doctor/selftest_target.h"
#include "capture/doctor/selftest_verify.h"
#include "capture/session/session.h"
#include "model/base/clock.h"
#include "model/formats/capture/store.h"
#include "model/formats/load.h"

#define WINDOW_NS SECOND_NS
#define SETTLE_MOST_NS (20 * SECOND_NS) /* for CUPTI to start on a slow board */
#define PUMP_NS (20 * MS_NS)
#define REST_NS (300 * MS_NS)

enum {
    WINDOWS = 2,
    PATIENCE_MS = 60000, /* the driver compiles the kernel first */
};

struct selftest {
    struct findings *findings;
    const char *cupti;
    int32_t pid;
    int input_fd, output_fd; /* our ends of the pipeline's */
    bool gpu;
    char path[PATH_MAX];
};

static int spawn_target(struct selftest *selftest, int input_fd, int output_fd)
{
    char *arguments[] = {"dstop", "doctor", "--self-test", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    signal(SIGCHLD, SIG_DFL);
    setenv(SELFTEST_VARIABLE, "1", 1);
    int cause =
        posix_spawn(&selftest->pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    unsetenv(SELFTEST_VARIABLE);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static bool start_target(struct selftest *selftest)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool piped = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    int cause = piped ? spawn_target(selftest, input[0], output[1]) : errno;
    close(input[0]);
    close(output[1]);
    selftest->input_fd = input[1];
    selftest->output_fd = output[0];
    if (cause == 0)
        return true;
    close(input[1]);
    close(output[0]);
    return findings_add(selftest->findings, FINDING_FAILURE, "pipeline", "cannot start it: %s",
                        strerror(cause));
}

/* Gives the first line of what comes next: "" at the end, and false when nothing comes in time. */
static bool hear(const struct selftest *selftest, char *line, size_t size)
{
    memset(line, 0, size);
    if (poll(&(struct pollfd){selftest->output_fd, POLLIN, 0}, 1, PATIENCE_MS) <= 0 ||
        read(selftest->output_fd, line, size - 1) < 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    return true;
}

static bool await_target(struct selftest *selftest)
{
    char line[256];
    hear(selftest, line, sizeof line);
    selftest->gpu = line[0] == SELFTEST_GPU;
    if (selftest->gpu)
        return findings_add(selftest->findings, FINDING_OK, "pipeline", "two processes, on %s",
                            line + 1);
    if (line[0] == SELFTEST_NO_GPU)
        return findings_add(selftest->findings, FINDING_WARNING, "pipeline",
                            "two processes, but CUDA finds no GPU: GPU lanes are not tested");
    return findings_add(selftest->findings, FINDING_FAILURE, "pipeline",
                        "it did not start, though dstop had not touched it: %s. Check that this "
                        "user can run CUDA programs",
                        line[0] ? line + 1 : "no answer");
}

static void end_target(struct selftest *selftest, bool recorded)
{
    char line[256];
    int status = 0;
    close(selftest->input_fd);
    bool answered = hear(selftest, line, sizeof line);
    if (!answered || line[0])
        kill(-selftest->pid, SIGKILL);
    waitpid(selftest->pid, &status, 0);
    close(selftest->output_fd);
    if (!recorded)
        return;
    if (answered && !line[0] && status == 0) {
        findings_add(selftest->findings, FINDING_OK, "no harm",
                     "the pipeline ran on%s and exited 0",
                     selftest->gpu ? " with right results" : "");
        return;
    }
    if (!line[0])
        snprintf(line, sizeof line, answered ? " it ended with wait status %#x" : " it hung",
                 (unsigned)status);
    findings_add(selftest->findings, FINDING_FAILURE, "no harm",
                 "the pipeline was harmed: %s. On this machine, record a pipeline that matters "
                 "only with --no-cupti, or try --keep-cupti on one that can be restarted",
                 line + 1);
}

/* Whether kernels have begun to arrive, or a note says that they will not. */
static bool has_settled(const struct trace *trace)
{
    for (size_t i = 0; i < trace->notes.count; i++)
        if (trace->notes.items[i].level == NOTE_INCOMPLETE)
            return true;
    for (size_t i = 0; i < trace->streams.count; i++)
        if (trace->streams.items[i].lane != NO_ID)
            return true;
    return false;
}

static bool pump_window(const struct selftest *selftest, struct session *session,
                        struct store *store, struct trace *trace, struct error *error)
{
    int64_t give_up_ns = clock_now_ns() + SETTLE_MOST_NS, end_ns = clock_now_ns() + WINDOW_NS;
    for (int64_t now_ns; (now_ns = clock_now_ns()) < end_ns; clock_sleep_ns(PUMP_NS)) {
        session_pump(session);
        if (selftest->gpu && !has_settled(trace) && now_ns < give_up_ns)
            end_ns = clock_now_ns() + WINDOW_NS;
    }
    if (!store_append(store, trace, error))
        return false;
    session_stop(session);
    return store_finish(store, trace, error);
}

static bool record(const struct selftest *selftest, struct error *error)
{
    struct session_options options = {.pids = &selftest->pid,
                                      .pid_count = 1,
                                      .output_fd = -1,
                                      .sources = ALL_SOURCES,
                                      .meters = true,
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

static bool try_window(const struct selftest *selftest, int number)
{
    struct error error;
    char topic[24];
    unsigned failures = selftest->findings->counts[FINDING_FAILURE];
    snprintf(topic, sizeof topic, "window %d", number);
    struct trace *trace =
        record(selftest, &error)
            ? load_file(selftest->path, (struct load_options){SPAN_ALL, 0}, &error)
            : NULL;
    if (!trace)
        return findings_add(selftest->findings, FINDING_FAILURE, topic, "%s", error.text);
    selftest_verify(selftest->findings, topic, trace, selftest->gpu);
    trace_close(trace);
    clock_sleep_ns(REST_NS); /* in which CUPTI leaves the worker */
    return selftest->findings->counts[FINDING_FAILURE] == failures;
}

bool selftest_run(struct findings *findings, const char *cupti)
{
    struct selftest selftest = {.findings = findings, .cupti = cupti};
    const char *scratch = getenv("TMPDIR");
    char folder[PATH_MAX - 16];
    snprintf(folder, sizeof folder, "%s/dstop-self-test-XXXXXX",
             scratch && scratch[0] ? scratch : "/tmp");
    if (!mkdtemp(folder))
        return findings_add(findings, FINDING_FAILURE, "file",
                            "cannot make a temporary folder: %s. Name a writable one in TMPDIR",
                            strerror(errno));
    snprintf(selftest.path, sizeof selftest.path, "%s/capture.db", folder);
    bool started = start_target(&selftest), ready = started && await_target(&selftest), ok = ready;
    for (int number = 1; ok && number <= WINDOWS; number++)
        ok = try_window(&selftest, number);
    if (started)
        end_target(&selftest, ready);
    if (!ok && access(selftest.path, F_OK) == 0)
        findings_add(findings, FINDING_NOTE, "file", "kept for a bug report: %s", selftest.path);
    else
        unlink(selftest.path);
    rmdir(folder);
    return selftest.gpu;
}
