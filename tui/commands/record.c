/* dstop record: one window into a file. A signal ends the window early and keeps the data. With
 * --when, tui/cli/standby.c chooses the window. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/session/launch.h"
#include "model/base/clock.h"
#include "model/base/text.h"
#include "model/base/units.h"
#include "model/formats/capture/store.h"
#include "tui/cli/destination.h"
#include "tui/cli/notes.h"
#include "tui/cli/standby.h"
#include "tui/cli/target_args.h"

enum {
    PUMP_MS = 10,
    APPEND_MS = 100,
    DEFAULT_S = 5,
    LISTED = 24
};

static volatile sig_atomic_t stop_signal;

static void on_signal(int number)
{
    stop_signal = number;
}

static void catch_signals(void)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction before;
        sigaction(stops[i], NULL, &before);
        if (stops[i] != SIGHUP || before.sa_handler != SIG_IGN)
            sigaction(stops[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

struct record_job {
    struct trace *trace;
    struct destination *destination;
    struct store *store;
    struct session *session;
    int64_t length_ns; /* TIME_MAX: until the command ends */
    bool on_terminal;
};

static int describe(const struct record_job *recording, uint32_t index, char *text, size_t size)
{
    const struct process *process = &recording->trace->processes.items[index];
    struct session_status status = session_status(recording->session, index);
    char name[64];
    return snprintf(text, size, "%d %s: %s, %llu events, %llu lost", process->pid,
                    text_clean(trace_text(recording->trace, process->name), name, sizeof name),
                    status.state, (unsigned long long)status.events,
                    (unsigned long long)status.lost);
}

static void show_progress(const struct record_job *recording)
{
    char line[1024], fitted[1024];
    struct winsize terminal = {.ws_col = 80};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
    int used = snprintf(line, sizeof line, "%.1f s", (double)recording->trace->window.to_ns / 1e9);
    for (uint32_t i = 0; i < recording->trace->processes.count && used < 800; i++) {
        used += snprintf(line + used, 4, " | ");
        used += describe(recording, i, line + used, sizeof line - (size_t)used);
    }
    size_t width = terminal.ws_col > 1 && terminal.ws_col < sizeof fitted ? terminal.ws_col : 80;
    fprintf(stderr, "\r%s\033[K", text_clean(line, fitted, width));
}

static void show_result(const struct record_job *recording)
{
    const struct trace *trace = recording->trace;
    char line[256];
    for (uint32_t i = 0; i < trace->processes.count && i < LISTED; i++) {
        describe(recording, i, line, sizeof line);
        fprintf(stderr, "  %s\n", line);
    }
    if (trace->processes.count > LISTED)
        fprintf(stderr, "  and %zu more processes\n", trace->processes.count - LISTED);
    notes_print(trace, stderr);
    fprintf(stderr, "Recorded %s", units_time(span_length_ns(trace->window)).text);
    destination_tell(recording->destination);
}

static bool wait_out(const struct record_job *recording, int64_t delay_ns, struct error *error)
{
    for (int64_t until_ns = clock_now_ns() + delay_ns;
         clock_now_ns() < until_ns && !stop_signal && session_running(recording->session);)
        clock_sleep_ns(PUMP_MS * MS_NS);
    return !stop_signal || error_set(error, "stopped before the window opened");
}

static bool run_window(const struct record_job *recording, struct error *error)
{
    struct trace *trace = recording->trace;
    if (!recording->on_terminal)
        fputs("Recording. Ctrl-C stops early.\n", stderr);
    for (int64_t append_ns = 0; !stop_signal && session_running(recording->session);) {
        session_pump(recording->session);
        int64_t left_ns = recording->length_ns - trace->window.to_ns;
        if (left_ns <= 0)
            break;
        if (trace->failed)
            return error_set(error, "out of memory; the file holds the window up to here");
        if (trace->window.to_ns < append_ns) {
            clock_sleep_ns(min_ns(left_ns, PUMP_MS * MS_NS));
            continue;
        }
        append_ns = trace->window.to_ns + APPEND_MS * MS_NS;
        if (!store_append(recording->store, trace, error))
            return false;
        if (recording->on_terminal)
            show_progress(recording);
    }
    return true;
}

static bool record(const struct record_job *recording, const struct options *options,
                   struct error *error)
{
    if (!wait_out(recording, options->delay_ns, error) ||
        !session_start(recording->session, recording->trace, error))
        return false;
    bool ok = run_window(recording, error);
    session_stop(recording->session);
    if (recording->on_terminal)
        fputs("\r\033[K", stderr);
    /* Ctrl-C is the ordinary way to end a window that has no set length. */
    if (stop_signal && (stop_signal != SIGINT || recording->length_ns != TIME_MAX))
        trace_add_note(recording->trace, NOTE_INCOMPLETE, "cut-short", NO_ID,
                       "the recording was cut short (%s); all before that is whole",
                       strsignal(stop_signal));
    if (!ok || !store_finish(recording->store, recording->trace, error)) {
        notes_print_lasting(recording->trace, stderr);
        return false;
    }
    show_result(recording);
    return true;
}

static enum status record_when(struct record_job *recording, const struct options *options,
                               struct session_options base, struct error *error)
{
    base.thrifty = true;
    base.name_budget_bytes = STANDBY_NAMES_BYTES;
    if (!(recording->session = target_args_open(options, 0, base, error)) ||
        !wait_out(recording, options->delay_ns, error) ||
        !session_start(recording->session, recording->trace, error))
        return STATUS_FAILED;
    return standby_run(recording->session, recording->trace, options, recording->destination,
                       &stop_signal, error);
}

static enum status run(const struct options *options, struct error *error)
{
    struct destination destination;
    struct record_job recording = {.destination = &destination,
                                   .length_ns = options->duration_ns > 0 ? options->duration_ns
                                                : options->command       ? TIME_MAX
                                                                         : DEFAULT_S * SECOND_NS,
                                   .on_terminal = isatty(STDERR_FILENO)};
    launch_keep_signals();
    catch_signals();
    enum status status = destination_choose(&destination, options, error);
    if (status != STATUS_DONE)
        return status;
    bool to_stdout = strcmp(destination.path, "-") == 0;
    struct session_options base = {.output_fd = to_stdout ? STDERR_FILENO : -1};
    status = STATUS_FAILED;
    if (!(recording.trace = trace_open()))
        error_set(error, "out of memory");
    else if (options->when_text)
        status = record_when(&recording, options, base, error);
    else if ((recording.store =
                  store_open(destination_name_capture(&destination), options->force, error)) &&
             (recording.session = target_args_open(options, 0, base, error)) &&
             record(&recording, options, error))
        status = STATUS_DONE;
    if (recording.store)
        store_close(recording.store);
    session_close(recording.session);
    trace_close(recording.trace);
    return destination_finish(&destination, status, options, error);
}

const struct command command_record = {
    "record",
    "[TARGET] [-d 5s] [--delay 10s] [--when 'gap>150ms'] [-o capture.db] [-f]",
    "record a window into a capture, or into a .json[.gz], .csv or .folded file",
    OPTIONS_TARGET | OPTIONS_PID | OPTIONS_COMMAND | OPTIONS_RECORD | OPTIONS_OUTPUT,
    0,
    run};
