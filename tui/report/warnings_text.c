/* Each thing is said once: --json has every warning as it was made. */
#include "tui/report/warnings_text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "tui/report/answer_text.h"
#include "tui/report/prose.h"

enum {
    MOST_PIDS = 8
};

static bool has_id(const struct analysis *analysis, const char *id)
{
    for (size_t i = 0; i < analysis->warnings.count; i++)
        if (strcmp(analysis->warnings.items[i].id, id) == 0)
            return true;
    return false;
}

static bool is_said_elsewhere(const struct report *report, const struct warning *warning)
{
    const struct analysis *analysis = report->analysis;
    if (strcmp(warning->id, "no-kernels") == 0 &&
        (has_id(analysis, "no-gpu-work") || has_id(analysis, "no-cupti")))
        return true;
    return strcmp(warning->text, analysis->sentence) == 0 &&
           (analysis->gpus.count > 0 || answer_text_kind(report) == ANSWER_VERDICT);
}

/* The same of two processes, but for pids and counts. */
static bool are_alike(const struct warning *first, const struct warning *second)
{
    if (first->process == NO_ID || second->process == NO_ID || strcmp(first->id, second->id) != 0)
        return false;
    for (const char *a = first->text, *b = second->text;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static bool names_pid(const char *text, int32_t pid)
{
    char digits[16];
    int length = snprintf(digits, sizeof digits, " %d", pid);
    const char *at = strstr(text, digits);
    return at && !isdigit((unsigned char)at[length]);
}

static void print_warning(const struct report *report, size_t index)
{
    const struct analysis *analysis = report->analysis;
    const struct process *processes = report->trace->processes.items;
    const struct warning *warning = &analysis->warnings.items[index];
    struct wording own = {""}, others = {""};
    size_t count = 0;
    if (warning->process != NO_ID && !names_pid(warning->text, processes[warning->process].pid))
        wording_append(&own, ", pid %d", processes[warning->process].pid);
    for (size_t i = index + 1; i < analysis->warnings.count; i++)
        if (are_alike(warning, &analysis->warnings.items[i]) && count++ < MOST_PIDS)
            wording_append(&others, "%s%d", count > 1 ? ", " : "",
                           processes[analysis->warnings.items[i].process].pid);
    if (count > MOST_PIDS)
        wording_append(&others, " and %zu more", count - MOST_PIDS);
    prose_paragraph("  ! ", "%s%s: %s", warning->id, own.text, warning->text);
    if (count > 0)
        prose_paragraph("    ", "Likewise process%s %s.", count > 1 ? "es" : "", others.text);
}

void warnings_text_print(const struct report *report)
{
    const struct warning *warnings = report->analysis->warnings.items;
    bool titled = false;
    for (size_t i = 0; i < report->analysis->warnings.count; i++) {
        size_t earlier = 0;
        while (earlier < i && !are_alike(&warnings[earlier], &warnings[i]))
            earlier++;
        if (earlier < i || is_said_elsewhere(report, &warnings[i]))
            continue;
        if (!titled)
            puts("\nWarnings");
        titled = true;
        print_warning(report, i);
    }
}
