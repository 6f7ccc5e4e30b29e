/* dstop doctor: prints each finding as it comes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/doctor/check_host.h"
#include "capture/doctor/check_process.h"
#include "capture/doctor/selftest.h"
#include "capture/doctor/selftest_target.h"
#include "model/base/text.h"
#include "tui/cli/command.h"
#include "tui/cli/pid_list.h"
#include "tui/report/prose.h"

enum {
    LEAST_COLUMNS = 80,
    LEAST_ROWS = 24,
};

/* In a pipe a finding is one line, for grep. */
static void show(enum finding_level level, const char *topic, const char *text)
{
    static const char *const marks[FINDING_LEVELS] = {"ok", "note", "WARN", "FAIL"};
    char lead[48], clean[8192];
    snprintf(lead, sizeof lead, "%-5s %-10s ", marks[level], topic);
    if (isatty(STDOUT_FILENO))
        prose_paragraph(lead, "%s", text);
    else
        printf("%s%s\n", lead, text_clean(text, clean, sizeof clean));
    fflush(stdout);
}

static const char *first_variable(const char *const *names, const char *otherwise)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && value[0])
            return value;
    }
    return otherwise;
}

static void check_terminal(struct findings *findings)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    const char *name = first_variable((const char *[]){"TERM", NULL}, "unset");
    const char *locale = first_variable((const char *[]){"LC_ALL", "LC_CTYPE", "LANG", NULL}, "C");
    bool unicode = strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    if (!isatty(STDOUT_FILENO))
        findings_add(findings, FINDING_NOTE, "terminal",
                     "none here; the timeline needs one: ssh -t, or docker exec -it");
    else if (strcmp(name, "dumb") == 0 || strcmp(name, "unset") == 0)
        findings_add(findings, FINDING_WARNING, "terminal",
                     "TERM is %s. Run: export TERM=xterm-256color", name);
    else if (size.ws_col < LEAST_COLUMNS || size.ws_row < LEAST_ROWS)
        findings_add(findings, FINDING_WARNING, "terminal",
                     "%ux%u is under 80x24. Enlarge it, or on a serial line run: stty cols 120 "
                     "rows 36",
                     size.ws_col, size.ws_row);
    else
        findings_add(findings, unicode ? FINDING_OK : FINDING_NOTE, "terminal", "%s, %ux%u, %s%s",
                     name, size.ws_col, size.ws_row, locale,
                     unicode ? "" : ", so bars are ASCII. For blocks, run: export LC_ALL=C.UTF-8");
}

static enum status run_self_test(struct findings *findings, const struct options *options)
{
    putchar('\n');
    bool gpu = selftest_run(findings, options->cupti);
    bool passed = findings->counts[FINDING_FAILURE] == 0;
    printf("\nSelf-test %s", !passed ? "FAILED" : gpu ? "passed" : "passed, without a GPU");
    if (passed && findings->untested > 0)
        printf(", but %u of its checks could not be run", findings->untested);
    puts(".");
    return passed ? STATUS_DONE : STATUS_FAILED;
}

static enum status run(const struct options *options, struct error *error)
{
    struct findings findings = {.show = show};
    if (options->self_test && getenv(SELFTEST_VARIABLE))
        return selftest_target_run() ? STATUS_DONE : STATUS_FAILED;
    if (options->self_test && options->pids.count) {
        error_set(error, "--self-test records a pipeline of its own, so it takes no --pid");
        return STATUS_USAGE;
    }
    check_host(&findings, options->cupti);
    check_terminal(&findings);
    if (options->self_test)
        return run_self_test(&findings, options);
    if (options->pids.count == 0)
        check_host_pipelines(&findings);
    for (size_t i = 0; i < options->pids.count; i++) {
        if (pid_list_covers(options, options->pids.items[i]))
            continue;
        putchar('\n');
        check_process(&findings, options->pids.items[i], options->cupti);
    }
    unsigned failures = findings.counts[FINDING_FAILURE];
    unsigned warnings = findings.counts[FINDING_WARNING];
    printf("\n%u failure%s, %u warning%s.%s\n", failures, failures == 1 ? "" : "s", warnings,
           warnings == 1 ? "" : "s",
           failures ? "" : " To try a recording: dstop doctor --self-test");
    return failures ? STATUS_FAILED : STATUS_DONE;
}

const struct command command_doctor = {
    .name = "doctor",
    .usage = "[-p PID...] [--self-test]",
    .summary = "what will and will not work here, and how to fix it",
    .groups = OPTIONS_PID | OPTIONS_DOCTOR,
    .run = run,
};
