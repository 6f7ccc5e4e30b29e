/* nsys writes only to a path, so it gets a private folder, which is also its TMPDIR. */
#include "model/formats/nsys/nsys_export.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/base/shell.h"
#include "model/io/scratch.h"

enum {
    REPORT_FD = 3, /* in nsys */
    POLL_MS = 50,
    NOT_FOUND = 127,
    PATH_BYTES = PATH_MAX + 32
};

struct export_run {
    const char *name;
    char folder[PATH_MAX], output[PATH_BYTES];
    sigset_t stops, mask; /* the signals that are held back, and the mask before that */
    pid_t pid;
    int talk_fd;    /* what nsys prints */
    char line[256]; /* the latest line of that */
    size_t line_count;
    bool line_ended;
    double share;
};

static void hold_signals(struct export_run *run)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    sigemptyset(&run->stops);
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        struct sigaction action;
        if (sigaction(stops[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&run->stops, stops[i]);
    }
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, nsys's status would be lost */
    sigprocmask(SIG_BLOCK, &run->stops, &run->mask);
}

static bool is_cancelled(const struct export_run *run)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &run->stops);
    return !sigisemptyset(&pending);
}

/* In a process group of its own, since nsys is often a script that starts the real one. */
static bool start(struct export_run *run, int fd, struct error *error)
{
    char input[PATH_BYTES], variable[PATH_BYTES];
    snprintf(input, sizeof input, "%s/report.%s", run->folder,
             strstr(run->name, ".qdrep") ? "qdrep" : "nsys-rep");
    snprintf(run->output, sizeof run->output, "%s/report.sqlite", run->folder);
    snprintf(variable, sizeof variable, "TMPDIR=%s", run->folder);
    int talk[2];
    if (symlink("/dev/fd/3", input) != 0 || pipe2(talk, O_CLOEXEC) != 0)
        return scratch_fail(error);
    char *words[] = {"/usr/bin/env", variable, "nsys",      "export", "-t",
                     "sqlite",       "-o",     run->output, input,    NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, talk[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, talk[1], STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fd, REPORT_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &run->mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn(&run->pid, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(talk[1]);
    run->talk_fd = talk[0];
    return !failure || error_set(error, "cannot start nsys: %s", strerror(failure));
}

/* A bar such as "[===42%   ]" gives the share. Any other line may be the reason for a failure. */
static void hear(struct export_run *run, char letter)
{
    if (letter == '\n' || letter == '\r') {
        run->line_ended = true;
        return;
    }
    if (run->line_ended)
        run->line_count = 0;
    run->line_ended = false;
    if (letter == '%' && run->line_count > 0 && run->line[0] == '[')
        run->share = strtod(run->line + strcspn(run->line, "0123456789"), NULL) / 100;
    if (run->line_count + 1 < sizeof run->line)
        run->line[run->line_count++] = letter;
    run->line[run->line_count] = '\0';
}

/* Until nsys closes its output. */
static bool follow(struct export_run *run, struct progress progress, struct error *error)
{
    uint64_t room_bytes = scratch_room_bytes();
    for (ssize_t count = -1; count != 0;) {
        char text[4096];
        struct stat status;
        bool ready = poll(&(struct pollfd){run->talk_fd, POLLIN, 0}, 1, POLL_MS) > 0;
        count = ready ? read(run->talk_fd, text, sizeof text) : -1;
        for (ssize_t i = 0; i < count; i++)
            hear(run, text[i]);
        if (is_cancelled(run))
            return error_set(error, "cancelled");
        if (stat(run->output, &status) == 0 && (uint64_t)status.st_size > room_bytes)
            return scratch_refuse(run->name, room_bytes, error);
        progress_tell(progress, "nsys is exporting", run->share);
    }
    return true;
}

static int take_result(struct export_run *run, struct progress progress, struct error *error)
{
    int status = 0;
    bool followed = follow(run, progress, error);
    if (!followed)
        kill(-run->pid, SIGKILL);
    waitpid(run->pid, &status, 0);
    if (!followed)
        return -1;
    int fd = status == 0 ? open(run->output, O_RDONLY | O_CLOEXEC) : -1;
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND)
        error_set(error,
                  "%s is an Nsight Systems report, which only nsys can read, and nsys is not on "
                  "the PATH. Where it is, run: nsys export -t sqlite -o %s %s",
                  run->name, shell_renamed(run->name, ".sqlite").text, shell_path(run->name).text);
    else if (fd < 0)
        error_set(error,
                  "nsys could not export %s: \"%s\". The report may be damaged, or from a newer "
                  "nsys. With the one that recorded it, run: nsys export -t sqlite -o %s %s",
                  run->name, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : run->line,
                  shell_renamed(run->name, ".sqlite").text, shell_path(run->name).text);
    return fd;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

int nsys_export(int fd, const char *name, struct progress progress, struct error *error)
{
    struct export_run run = {.name = name, .talk_fd = -1, .share = PROGRESS_UNKNOWN};
    int result = -1;
    hold_signals(&run);
    snprintf(run.folder, sizeof run.folder, "%s/dstop-XXXXXX", scratch_folder());
    if (mkdtemp(run.folder)) {
        if (start(&run, fd, error))
            result = take_result(&run, progress, error);
        nftw(run.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    } else {
        scratch_fail(error);
    }
    if (run.talk_fd >= 0)
        close(run.talk_fd);
    sigprocmask(SIG_SETMASK, &run.mask, NULL);
    return result;
}
