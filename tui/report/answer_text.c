/* A path in trouble comes before the GPU's verdict, and stalls come before an all-clear. */
#include "tui/report/answer_text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/naming/caption.h"
#include "model/naming/sites.h"
#include "tui/report/columns.h"
#include "tui/report/health.h"
#include "tui/report/prose.h"
#include "tui/report/threads_text.h"

enum {
    LEAD_BYTES = 32,
    MOST_HEALTH_ROWS = 8,
    MOST_STALL_KINDS = 5,
    MOST_STALL_TIMES = 4,
};

enum answer_kind answer_text_kind(const struct report *report)
{
    enum bottleneck_kind kind = report->stages->bottleneck.kind;
    bool leads = stages_lead(report->trace, report->analysis, report->stages);
    bool clear = leads ? bottleneck_is_paced(kind) : report->analysis->gpus.count == 0;
    return pipelines_sick(&report->stages->pipelines) ? ANSWER_PATH
           : clear && report->stalls->count > 0       ? ANSWER_STALLS
           : leads                                    ? ANSWER_BOTTLENECK
                                                      : ANSWER_VERDICT;
}

struct wording answer_text_sentence(const struct report *report)
{
    struct wording words = {""};
    enum answer_kind kind = answer_text_kind(report);
    if (kind == ANSWER_STALLS)
        return health_stalls(report->stalls);
    wording_append(&words, "%s",
                   kind == ANSWER_PATH         ? report->stages->pipelines.items[0].sentence
                   : kind == ANSWER_BOTTLENECK ? report->stages->bottleneck.sentence
                                               : report->analysis->sentence);
    return words;
}

void answer_text_evidence(const char *lead, const struct report *report)
{
    const struct bottleneck *bottleneck = &report->stages->bottleneck;
    const struct pipeline *sick = pipelines_sick(&report->stages->pipelines);
    threads_text_source(lead, report->trace, bottleneck->wait_site);
    if (!sick || !sick->site || !sites_same(report->trace, sick->site, bottleneck->site))
        threads_text_source(lead, report->trace, bottleneck->site);
    if (bottleneck->evidence[0])
        prose_paragraph(lead, "%s", bottleneck->evidence);
}

static void print_headline(const struct report *report)
{
    const struct pipeline *sick = pipelines_sick(&report->stages->pipelines);
    enum answer_kind kind = answer_text_kind(report);
    char lead[LEAD_BYTES];
    snprintf(lead, sizeof lead, "%s  ",
             sick                        ? pipeline_state_name(sick->state)
             : kind == ANSWER_STALLS     ? "stalls"
             : kind == ANSWER_BOTTLENECK ? stages_bottleneck_name(report->stages->bottleneck.kind)
                                         : analysis_verdict_name(report->analysis->verdict));
    for (char *letter = lead; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    prose_paragraph(lead, "%s", answer_text_sentence(report).text);
    memset(lead, ' ', strlen(lead));
    if (sick)
        threads_text_source(lead, report->trace, sick->site);
    else if (kind == ANSWER_BOTTLENECK)
        answer_text_evidence(lead, report);
    else if (kind == ANSWER_VERDICT && report->analysis->advice)
        prose_paragraph(lead, "→ %s", report->analysis->advice);
    const struct analysis *analysis = report->analysis;
    if (kind == ANSWER_VERDICT && analysis->gpus.count > 0 &&
        analysis->gpus.items[analysis->lead].counters_advice)
        prose_paragraph(lead, "%s", analysis->gpus.items[analysis->lead].counters_advice);
    if (kind == ANSWER_VERDICT && report->stalls->count > 0)
        prose_paragraph(lead, "! %zu frame%s took far longer than usual: see the stalls below",
                        report->stalls->count + report->stalls->omitted,
                        report->stalls->count == 1 ? "" : "s");
}

/* A model's name is unique only on its GPU. */
static struct wording title_of(const struct report *report, const struct health_row *row)
{
    struct wording words = {""};
    wording_append(&words, "%s", row->title);
    for (size_t g = 0; report->analysis->gpus.count > 1 && g < report->analysis->gpus.count; g++) {
        const struct gpu_result *gpu = &report->analysis->gpus.items[g];
        for (size_t m = 0; m < gpu->models.count; m++)
            if (&gpu->models.items[m] == row->model)
                wording_append(&words, " on GPU %d", report->trace->gpus.items[gpu->gpu].id);
    }
    return words;
}

static void print_health_row(const struct report *report, const struct columns *columns, int spare,
                             const struct health_row *row)
{
    struct units_text cells[COLUMNS_MOST];
    struct wording state = health_state(row);
    for (enum health_column column = 0; column < HEALTH_COLUMNS; column++)
        cells[column] = health_cell(row, column);
    bool fits = prose_width(state.text) + 2 <= spare;
    columns_print(columns, title_of(report, row).text, cells, fits ? state.text : "");
    if (state.text[0] && !fits)
        prose_paragraph("    ", "%s", state.text);
}

static void print_health(const struct report *report)
{
    struct health_row rows[MOST_HEALTH_ROWS + 1];
    struct health_sources sources = {&report->stages->pipelines, report->analysis, report->stalls};
    size_t count = health_worst(sources, rows, COUNT_OF(rows));
    size_t shown = count <= COUNT_OF(rows) ? count : MOST_HEALTH_ROWS;
    struct columns columns = {0};
    struct units_text headings[COLUMNS_MOST] = {0};
    if (count == 0)
        return;
    for (size_t i = 0; i < shown; i++)
        columns_widen_name(&columns, title_of(report, &rows[i]).text);
    for (enum health_column column = 0; column < HEALTH_COLUMNS; column++) {
        const char *heading = health_heading(rows, shown, column);
        snprintf(headings[column].text, sizeof headings[column].text, "%s", heading ? heading : "");
        columns_widen(&columns, column, headings[column].text);
        for (size_t i = 0; i < shown; i++)
            columns_widen(&columns, column, health_cell(&rows[i], column).text);
    }
    int spare = columns_fit(&columns, NULL, 0);
    putchar('\n');
    columns_print(&columns, "", headings, "");
    for (size_t i = 0; i < shown; i++)
        print_health_row(report, &columns, spare, &rows[i]);
    if (count > shown)
        prose_paragraph("  ", "%s; --json has them", health_rest(count, shown, &rows[shown]).text);
}

static bool are_alike(const struct stall *a, const struct stall *b)
{
    return a->process == b->process && a->cause == b->cause && a->culprit == b->culprit &&
           strcmp(a->name, b->name) == 0;
}

static struct units_text time_of(const struct trace *trace, const struct stall *stall)
{
    return units_seconds(stall->span.from_ns - trace->zero_ns, MS_NS);
}

/* The stall at `first`, and those like it. Returns how many that is. */
static size_t print_alike(const struct report *report, size_t first)
{
    const struct trace *trace = report->trace;
    const struct stalls *stalls = report->stalls;
    const struct stall *stall = &stalls->items[first];
    struct wording words = {""};
    char buffer[CAPTION_BYTES];
    size_t others = 0;
    const struct pipeline *sick = pipelines_sick(&report->stages->pipelines);
    struct wording brief =
        health_stalls(&(struct stalls){.items = &stalls->items[first], .count = 1});
    const char *evidence = stall->evidence[0] ? stall->evidence : brief.text;
    /* Its first sentence gives the length, as the answer has. */
    if (first == 0 && answer_text_kind(report) == ANSWER_STALLS && strstr(evidence, ". "))
        evidence = strstr(evidence, ". ") + 2;
    prose_paragraph("  ", "At %s, in %s", time_of(trace, stall).text,
                    caption_process(trace, stall->process, buffer));
    prose_paragraph("    ", "%s", evidence);
    if (!sick || !sick->site || !sites_same(trace, sick->site, stall->site))
        threads_text_source("    ", trace, stall->site);
    for (size_t i = first + 1; i < stalls->count; i++)
        if (are_alike(stall, &stalls->items[i]) && others++ < MOST_STALL_TIMES)
            wording_append(&words, "%s%s at %s", others > 1 ? ", " : "",
                           units_time(span_length_ns(stalls->items[i].span)).text,
                           time_of(trace, &stalls->items[i]).text);
    if (others > MOST_STALL_TIMES)
        wording_append(&words, ", and %zu more", others - MOST_STALL_TIMES);
    if (others > 0)
        prose_paragraph("    ", "Likewise %s.", words.text);
    return others + 1;
}

/* A path that is stuck is also a stall that has not ended. */
static bool is_stuck_path(const struct report *report, const struct stall *stall)
{
    const struct pipelines *paths = &report->stages->pipelines;
    for (size_t i = 0; stall->unended && i < paths->count; i++)
        if (paths->items[i].state == PIPELINE_STUCK && paths->items[i].process == stall->process &&
            strcmp(paths->items[i].sink, stall->name) == 0)
            return true;
    return false;
}

static void print_stalls(const struct report *report)
{
    const struct stalls *stalls = report->stalls;
    size_t firsts[MOST_STALL_KINDS], kinds = 0, told = 0;
    for (size_t i = 0; i < stalls->count; i++) {
        size_t known = 0;
        while (known < kinds && !are_alike(&stalls->items[firsts[known]], &stalls->items[i]))
            known++;
        if (known < kinds)
            continue;
        if (is_stuck_path(report, &stalls->items[i])) {
            told++;
        } else if (kinds < MOST_STALL_KINDS) {
            fputs(kinds == 0 ? "\nStalls, longest first\n" : "", stdout);
            told += print_alike(report, firsts[kinds++] = i);
        }
    }
    prose_rest(stalls->count, told);
    if (stalls->omitted > 0)
        printf("  and %zu shorter ones: take less time with --from and --to\n", stalls->omitted);
}

void answer_text_print(const struct report *report)
{
    print_headline(report);
    print_health(report);
    print_stalls(report);
}
