/* dstop diff. The files are loaded in turn, so only one is ever in memory. */
#include <stdio.h>
#include <string.h>

#include "model/analysis/diff/diff.h"
#include "model/naming/symbol.h"
#include "tui/cli/input.h"
#include "tui/report/print_json.h"
#include "tui/report/prose.h"
#include "tui/report/report.h"

enum {
    FORMAT = 1,
    MOST_UNCHANGED = 8, /* rows of stages, and of kernels */
    MOST_CHANGED = 24,
};

static const char *const side_keys[SIDES] = {"before", "after"};

static const struct {
    const char *key, *words;
} figure_names[FIGURES] = {
    [FIGURE_PARALLEL_SHARE] = {"parallel_share", "parallel share"},
    [FIGURE_BUSY_SHARE] = {"busy_share", "busy share"},
    [FIGURE_RATE] = {"rate_hz", "calls/s"},
    [FIGURE_MEAN] = {"mean_ns", "mean"},
    [FIGURE_PER_FRAME] = {"per_frame_ns", "per frame"},
};

static const struct {
    const char *key, *title;
} subject_names[] = {
    [SUBJECT_GPU] = {"gpus", "GPU"},
    [SUBJECT_STAGE] = {"stages", "Stages"},
    [SUBJECT_KERNEL] = {"kernels", "Kernels"},
};

static const char *verdict_of(const struct profile_entry *entry)
{
    return entry ? analysis_verdict_name(entry->verdict) : NULL;
}

static const char *cause_of(const struct profile_entry *entry)
{
    return entry && entry->cause != CAUSES ? analysis_cause_name(entry->cause) : NULL;
}

static void put_words(struct json *json, const char *key, const struct diff_row *row,
                      const char *(*word_of)(const struct profile_entry *), bool changed)
{
    json_begin_flat(json, key, '{');
    for (enum side side = 0; side < SIDES; side++)
        json_text(json, side_keys[side], word_of(row->entries[side]));
    json_bool(json, "changed", changed);
    json_end(json, '}');
}

static void put_row(struct json *json, const struct diff_row *row)
{
    json_begin(json, NULL, '{');
    json_text(json, "name", row->either->name);
    json_bool(json, "changed", row->changed);
    if (row->either->subject == SUBJECT_GPU) {
        put_words(json, "verdict", row, verdict_of, row->verdict_changed);
        put_words(json, "cause", row, cause_of, row->cause_changed);
    }
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        const struct comparison *comparison = &row->figures[figure];
        if (!comparison->applies)
            continue;
        json_begin_flat(json, figure_names[figure].key, '{');
        for (enum side side = 0; side < SIDES; side++)
            json_real(json, side_keys[side], comparison->values[side]);
        json_real(json, "noise", comparison->noise);
        json_bool(json, "changed", comparison->changed);
        json_end(json, '}');
    }
    json_end(json, '}');
}

static void put_diff(struct json *json, const void *context)
{
    const struct diff *diff = context;
    json_integer(json, "format", FORMAT);
    json_bool(json, "changed", diff->changes > 0);
    json_text(json, "frame", diff->frames[BEFORE] ? diff->frames[BEFORE]->name : NULL);
    for (enum side side = 0; side < SIDES; side++) {
        json_begin_flat(json, side_keys[side], '{');
        json_integer(json, "window_ns",
                     (int64_t)(diff->profiles[side]->seconds[PROFILE_WHOLE] * 1e9));
        json_bool(json, "complete", diff->profiles[side]->complete);
        json_bool(json, "gpu_recorded", diff->profiles[side]->sees_gpus);
        json_real(json, "frames",
                  diff->frames[side] ? diff->frames[side]->readings[PROFILE_WHOLE].count
                                     : UNMEASURED);
        json_end(json, '}');
    }
    for (size_t subject = 0, at = 0; subject < COUNT_OF(subject_names); subject++) {
        json_begin(json, subject_names[subject].key, '[');
        for (; at < diff->rows.count && diff->rows.items[at].either->subject == subject; at++)
            put_row(json, &diff->rows.items[at]);
        json_end(json, ']');
    }
}

static struct units_text show_value(enum figure figure, double value)
{
    struct units_text shown = {"-"};
    if (figure <= FIGURE_BUSY_SHARE)
        return prose_percent(value);
    if (figure != FIGURE_RATE)
        return prose_time(value < 0 ? UNMEASURED : (int64_t)value);
    if (value >= 0)
        snprintf(shown.text, sizeof shown.text, value < 1000 ? "%.1f" : "%.0f", value);
    return shown;
}

static void print_line(const char *name, const char *what, const char *before, const char *after,
                       const char *change)
{
    putchar(' ');
    if (name)
        prose_cell(-21, "%s", name);
    prose_cell(name ? -9 : -31, "%s", what);
    prose_cell(15, "%s", before ? before : "-");
    prose_cell(15, "%s", after ? after : "-");
    printf("%s%s\n", change[0] ? "  " : "", change);
}

static void print_figure(const char *name, enum figure figure, const struct comparison *comparison)
{
    double before = comparison->values[BEFORE], after = comparison->values[AFTER];
    char change[32] = "";
    if (comparison->changed && figure <= FIGURE_BUSY_SHARE)
        snprintf(change, sizeof change, "%+.0f points", 100 * (after - before));
    else if (comparison->changed && before > 0)
        snprintf(change, sizeof change, "%+.0f%%", 100 * (after / before - 1));
    else if (before >= 0 && after >= 0 && comparison->noise < 0)
        snprintf(change, sizeof change, "too few");
    print_line(name, figure_names[figure].words, show_value(figure, before).text,
               show_value(figure, after).text, change);
}

static void print_row(const struct diff_row *row)
{
    const struct profile_entry *before = row->entries[BEFORE], *after = row->entries[AFTER];
    char buffer[128];
    const char *name = row->either->name;
    if (row->either->subject == SUBJECT_KERNEL)
        name = symbol_short(name, buffer, sizeof buffer);
    if (row->either->subject == SUBJECT_GPU) {
        name = NULL;
        print_line(name, "verdict", verdict_of(before), verdict_of(after),
                   row->verdict_changed ? "changed" : "");
        print_line(name, "first cause", cause_of(before), cause_of(after),
                   row->cause_changed ? "changed" : "");
    }
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        if (!row->figures[figure].applies)
            continue;
        print_figure(name, figure, &row->figures[figure]);
        name = !name ? NULL : !row->came_or_went ? "" : before ? "  (gone)" : "  (new)";
    }
}

static void print_summary(const struct diff *diff)
{
    const struct diff_row *turned = NULL;
    for (size_t i = diff->rows.count; i-- > 0;)
        turned = diff->rows.items[i].verdict_changed ? &diff->rows.items[i] : turned;
    if (turned)
        prose_paragraph("CHANGED  ", "from %s to %s", verdict_of(turned->entries[BEFORE]),
                        verdict_of(turned->entries[AFTER]));
    else if (diff->changes > 0)
        prose_paragraph("CHANGED  ", "in the figures that are marked below");
    else
        prose_paragraph("NO CHANGE  ", "%s",
                        diff->rows.count ? "every difference is small, or within the noise"
                                         : "neither file has GPU work or stages to compare");
    putchar('\n');
    for (enum side side = 0; side < SIDES; side++) {
        if (!diff->profiles[side]->sees_gpus && diff->profiles[!side]->sees_gpus)
            prose_paragraph("! ", "GPU work was not recorded %s, so only the stages are compared.",
                            side_keys[side]);
        if (!diff->profiles[side]->complete)
            prose_paragraph("! ",
                            "The recording %s is not complete, so its figures may be too low. "
                            "dstop report says why.",
                            side_keys[side]);
    }
    char frame[128];
    prose_paragraph(
        "", "%s before and %s after.%s%s%s Only a marked figure changed by more than its noise.",
        units_time((int64_t)(diff->profiles[BEFORE]->seconds[PROFILE_WHOLE] * 1e9)).text,
        units_time((int64_t)(diff->profiles[AFTER]->seconds[PROFILE_WHOLE] * 1e9)).text,
        diff->frames[BEFORE] ? " A frame is one run of " : "",
        diff->frames[BEFORE] ? symbol_short(diff->frames[BEFORE]->name, frame, sizeof frame) : "",
        diff->frames[BEFORE] ? "." : "");
}

static void print_text(const struct diff *diff)
{
    print_summary(diff);
    for (size_t first = 0, end; first < diff->rows.count; first = end) {
        const struct profile_entry *head = diff->rows.items[first].either;
        bool gpu = head->subject == SUBJECT_GPU;
        printf("\n%s %-*s %15s %15s\n", subject_names[head->subject].title,
               32 - (int)strlen(subject_names[head->subject].title), gpu ? head->name : "",
               "before", "after");
        size_t shown = 0;
        for (end = first;
             end < diff->rows.count &&
             (gpu ? end == first : diff->rows.items[end].either->subject == head->subject);
             end++) {
            if (shown < (diff->rows.items[end].changed ? MOST_CHANGED : MOST_UNCHANGED)) {
                print_row(&diff->rows.items[end]);
                shown++;
            }
        }
        prose_rest(end - first, shown);
    }
}

static struct profile *load_profile(const char *path, const struct options *options,
                                    struct error *error)
{
    struct trace *trace = input_load(path, options, error);
    struct profile *profile =
        trace ? profile_open(trace, report_options(trace, options), error) : NULL;
    trace_close(trace);
    return profile;
}

static enum status run(const struct options *options, struct error *error)
{
    struct profile *before = load_profile(options->files[BEFORE], options, error);
    struct profile *after = before ? load_profile(options->files[AFTER], options, error) : NULL;
    struct diff diff = {0};
    bool ok = after && (diff_compare(&diff, before, after) ||
                        error_set(error, "out of memory in comparing"));
    if (ok && options->json)
        ok = print_json(put_diff, &diff, error);
    else if (ok)
        print_text(&diff);
    diff_release(&diff);
    profile_close(before);
    profile_close(after);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command command_diff = {
    .name = "diff",
    .usage = "BEFORE AFTER [--json]",
    .summary = "say whether a fix worked: rates, the prediction, stages and kernel times",
    .groups = OPTIONS_SPAN | OPTIONS_MODEL | OPTIONS_JSON | OPTIONS_MEMORY,
    .files = 2,
    .run = run,
};
