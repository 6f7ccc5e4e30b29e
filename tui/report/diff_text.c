/* dstop diff for people: the rates and how the prediction did, and then the tables. It fits 80
 * columns. */
#include "tui/report/diff_text.h"

#include <stdio.h>
#include <string.h>

#include "model/naming/symbol.h"
#include "tui/report/prose.h"
#include "tui/report/wording.h"

enum {
    MOST_IN_HEADLINE = 4, /* models */
    MOST_UNCHANGED = 8,   /* rows of models, of stages, and of kernels */
    MOST_CHANGED = 24,
};

static const char *const figure_words[FIGURES] = {
    [FIGURE_PARALLEL_SHARE] = "parallel share",
    [FIGURE_BUSY_SHARE] = "busy share",
    [FIGURE_RATE] = "calls/s",
    [FIGURE_MEAN] = "mean",
    [FIGURE_PER_FRAME] = "per frame",
};

static const char *const subject_titles[] = {
    [SUBJECT_MODEL] = "Models",
    [SUBJECT_GPU] = "GPU",
    [SUBJECT_STAGE] = "Stages",
    [SUBJECT_KERNEL] = "Kernels",
};

static struct units_text show_value(enum figure figure, double value)
{
    if (figure <= FIGURE_BUSY_SHARE)
        return prose_percent(value);
    return figure == FIGURE_RATE ? wording_rate(value)
                                 : prose_time(value < 0 ? UNMEASURED : (int64_t)value);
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

static void print_figure(const char *name, const struct diff_row *row, enum figure figure)
{
    const struct comparison *comparison = &row->figures[figure];
    double before = comparison->values[BEFORE], after = comparison->values[AFTER];
    char change[32] = "";
    if (comparison->changed && figure <= FIGURE_BUSY_SHARE)
        snprintf(change, sizeof change, "%+.0f points", 100 * (after - before));
    else if (comparison->changed && before > 0)
        snprintf(change, sizeof change, "%+.0f%%", 100 * (after / before - 1));
    else if (before >= 0 && after >= 0 && comparison->noise < 0)
        snprintf(change, sizeof change, "too few");
    print_line(name, row->either->subject == SUBJECT_MODEL ? "fps" : figure_words[figure],
               show_value(figure, before).text, show_value(figure, after).text, change);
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
        print_line(name, "verdict", diff_verdict_name(before), diff_verdict_name(after),
                   row->verdict_changed ? "changed" : "");
        print_line(name, "first cause", diff_cause_name(before), diff_cause_name(after),
                   row->cause_changed ? "changed" : "");
    }
    for (enum figure figure = 0; figure < FIGURES; figure++) {
        if (!row->figures[figure].applies)
            continue;
        print_figure(name, row, figure);
        name = !name ? NULL : !row->came_or_went ? "" : before ? "  (gone)" : "  (new)";
    }
    if (row->either->subject != SUBJECT_MODEL)
        return;
    if (row->came_or_went)
        puts(before ? "    (gone)" : "    (new)");
    else if (before && after && strcmp(before->name, after->name) != 0)
        prose_paragraph("    ", "(now %s)", after->name);
}

/* "detector 61.0 → 88.0 fps, classifier ...", or nothing. */
static struct wording tell_rates(const struct diff *diff)
{
    struct wording words = {""};
    size_t named = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        const double *rates_hz = row->figures[FIGURE_RATE].values;
        if (row->either->subject == SUBJECT_MODEL && rates_hz[BEFORE] >= 0 &&
            rates_hz[AFTER] >= 0 && named++ < MOST_IN_HEADLINE)
            wording_append(&words, "%s%.100s %s → %s fps", named > 1 ? ", " : "", row->either->name,
                           wording_rate(rates_hz[BEFORE]).text, wording_rate(rates_hz[AFTER]).text);
    }
    if (named > MOST_IN_HEADLINE)
        wording_append(&words, ", and %zu more", named - MOST_IN_HEADLINE);
    return words;
}

static void print_headline(const struct diff *diff)
{
    const struct diff_row *turned = NULL;
    bool rates_changed = false;
    for (size_t i = diff->rows.count; i-- > 0;) {
        const struct diff_row *row = &diff->rows.items[i];
        turned = row->verdict_changed ? row : turned;
        rates_changed |= row->either->subject == SUBJECT_MODEL && row->figures[FIGURE_RATE].changed;
    }
    struct wording rates = tell_rates(diff);
    if (turned)
        prose_paragraph(
            "CHANGED  ", "from %s to %s%s%s", diff_verdict_name(turned->entries[BEFORE]),
            diff_verdict_name(turned->entries[AFTER]), rates.text[0] ? ": " : "", rates.text);
    else if (rates_changed)
        prose_paragraph("CHANGED  ", "%s", rates.text);
    else if (diff->changes > 0)
        prose_paragraph("CHANGED  ", "%s%s", rates.text,
                        rates.text[0] ? "; the figures that changed are marked below"
                                      : "in the figures that are marked below");
    else
        prose_paragraph("NO CHANGE  ", "%s%s%s", rates.text, rates.text[0] ? "; " : "",
                        diff->rows.count ? "every difference is small, or within the noise"
                                         : "neither file has GPU work or stages to compare");
}

static void print_outcome(const struct outcome *outcome, bool names_gpu)
{
    static const char *const places[] = {"below", "inside", "above"};
    const struct profile_change *change = outcome->change;
    char gpu[32] = "";
    if (names_gpu)
        snprintf(gpu, sizeof gpu, " on GPU %d", outcome->gpu);
    putchar('\n');
    if (outcome->untraced_speedup >= 0)
        prose_paragraph("Measured   ",
                        "%.2fx%s with each file's cost of tracing taken out; %.2fx as recorded",
                        outcome->untraced_speedup, gpu, outcome->traced_speedup);
    else
        prose_paragraph("Measured   ",
                        "%.2fx%s as recorded; what tracing cost is not known for both files",
                        outcome->traced_speedup, gpu);
    if (!change) {
        prose_paragraph("Predicted  ", "nothing from the first file; dstop report says why");
        return;
    }
    prose_paragraph("Predicted  ", "%s for \"%s\", %s. The measured %.2fx is %s that range.",
                    wording_speedup(change->speedup, change->low, change->high).text, change->brief,
                    outcome->mixed  ? "which is one of the changes that were made"
                    : outcome->made ? "the change that was made"
                                    : "the best change; the files do not show that it was made",
                    outcome_speedup(outcome), places[outcome_miss(outcome) + 1]);
}

static void print_summary(const struct diff *diff)
{
    size_t gpus = 0;
    for (size_t i = 0; i < diff->rows.count; i++)
        gpus += diff->rows.items[i].either->subject == SUBJECT_GPU;
    print_headline(diff);
    for (size_t i = 0; i < diff->outcomes.count; i++)
        print_outcome(&diff->outcomes.items[i], gpus > 1);
    if (diff->outcomes.count == 0 && tell_rates(diff).text[0]) {
        putchar('\n');
        prose_paragraph("Measured   ",
                        "no speed-up can be given, as not every model has a rate in both files");
    }
    putchar('\n');
    for (enum side side = 0; side < SIDES; side++) {
        if (!diff->profiles[side]->sees_gpus && diff->profiles[!side]->sees_gpus)
            prose_paragraph("! ", "GPU work was not recorded %s, so only the stages are compared.",
                            diff_side_name(side));
        if (diff->profiles[side]->has_more_models)
            prose_paragraph("! ", "Only the first %d models %s are compared.", PROFILE_MOST_MODELS,
                            diff_side_name(side));
        if (!diff->profiles[side]->complete)
            prose_paragraph("! ",
                            "The recording %s is not complete, so its figures may be too low. "
                            "dstop report says why.",
                            diff_side_name(side));
    }
    char name[74], frame[128] = ""; /* a longer name is cut, to fit a line */
    if (diff->frames[BEFORE]) {
        symbol_short(diff->frames[BEFORE]->name, name, sizeof name);
        snprintf(frame, sizeof frame, " A frame is one run of %s%s", name,
                 strlen(name) + 1 == sizeof name ? "..." : ".");
    }
    prose_paragraph(
        "", "%s before and %s after.%s Only a marked figure changed by more than its noise.",
        units_time((int64_t)(diff->profiles[BEFORE]->seconds[PROFILE_WHOLE] * 1e9)).text,
        units_time((int64_t)(diff->profiles[AFTER]->seconds[PROFILE_WHOLE] * 1e9)).text, frame);
}

void diff_text(const struct diff *diff)
{
    print_summary(diff);
    for (size_t first = 0, end; first < diff->rows.count; first = end) {
        const struct profile_entry *head = diff->rows.items[first].either;
        bool gpu = head->subject == SUBJECT_GPU;
        printf("\n%s %-*s %15s %15s\n", subject_titles[head->subject],
               32 - (int)strlen(subject_titles[head->subject]), gpu ? head->name : "", "before",
               "after");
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
