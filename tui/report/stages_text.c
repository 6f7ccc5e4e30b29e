/* A long table keeps the order of its stages, and leaves out those that take least time. A stage
 * that limits its process is never left out. */
#include "tui/report/stages_text.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/naming/caption.h"
#include "tui/report/answer_text.h"
#include "tui/report/columns.h"
#include "tui/report/prose.h"
#include "tui/report/threads_text.h"

enum {
    MOST_STAGES = 48,
    MOST_STAGES_EACH = 14,
};

enum stage_cell {
    CELL_COUNT,
    CELL_RATE,
    CELL_MEDIAN,
    CELL_MAX,
    CELL_SELF,
    CELL_GPU,
    CELL_LATENCY,
    CELL_FILL,
    CELL_HELD,
    STAGE_CELLS
};

static const struct units_text headings[COLUMNS_MOST] = {
    [CELL_COUNT] = {"count"},       [CELL_RATE] = {"calls/s"},   [CELL_MEDIAN] = {"median"},
    [CELL_MAX] = {"max"},           [CELL_SELF] = {"self time"}, [CELL_GPU] = {"GPU time"},
    [CELL_LATENCY] = {"in to out"}, [CELL_FILL] = {"fill"},      [CELL_HELD] = {"held"}};

struct shown_stages {
    size_t indexes[MOST_STAGES + 1], count;
};

static void fill_cells(const struct stage *stage, struct units_text cells[COLUMNS_MOST])
{
    static const struct units_text blank = {""};
    cells[CELL_COUNT] = prose_count((int64_t)stage->count);
    cells[CELL_RATE] = wording_rate(stage->rate_hz);
    cells[CELL_MEDIAN] = prose_time(stage->median_ns);
    cells[CELL_MAX] = prose_time(stage->max_ns);
    cells[CELL_SELF] = prose_time(stage->self_ns);
    cells[CELL_GPU] = stage->gpu_ns == 0 ? blank : prose_time(stage->gpu_ns);
    cells[CELL_LATENCY] = stage->latency_ns < 0 ? blank : units_time(stage->latency_ns);
    cells[CELL_FILL] = stage->fill < 0 ? blank : prose_percent(stage->fill);
    cells[CELL_HELD] = wording_held(stage->held, stage->most_held);
}

static bool is_limit(const struct stages *stages, size_t index)
{
    for (size_t i = 0; i < stages->process_count; i++)
        if (stages->by_process[i].stage == index)
            return true;
    return stages->bottleneck.stage == index;
}

/* A queue in which buffers wait says more than its own time does. */
static int64_t weight_of(const struct stages *stages, size_t index)
{
    return is_limit(stages, index)         ? INT64_MAX
           : stages->items[index].held > 0 ? INT64_MAX - 1
                                           : stages->items[index].self_ns;
}

/* Adds the weightiest of one process's stages, [first, end), in their order. */
static void choose_among(const struct stages *stages, size_t first, size_t end, size_t most,
                         struct shown_stages *shown)
{
    size_t *kept = shown->indexes + shown->count, count = 0;
    for (size_t i = first; most > 0 && i < end; i++) {
        size_t lightest = 0;
        for (size_t k = 1; count == most && k < count; k++)
            if (weight_of(stages, kept[k]) <= weight_of(stages, kept[lightest]))
                lightest = k;
        if (count == most && weight_of(stages, i) <= weight_of(stages, kept[lightest]))
            continue;
        if (count == most)
            for (count--; lightest < count; lightest++)
                kept[lightest] = kept[lightest + 1];
        kept[count++] = i;
    }
    shown->count += count;
}

static void choose(const struct stages *stages, struct shown_stages *shown)
{
    for (size_t first = 0, end = 0; first < stages->count; first = end) {
        while (end < stages->count && stages->items[end].process == stages->items[first].process)
            end++;
        size_t room = shown->count < MOST_STAGES ? MOST_STAGES - shown->count : 0;
        if (room == 0 && stages->bottleneck.stage >= first && stages->bottleneck.stage < end)
            shown->indexes[shown->count++] = stages->bottleneck.stage;
        else
            choose_among(stages, first, end, room < MOST_STAGES_EACH ? room : MOST_STAGES_EACH,
                         shown);
    }
}

static struct columns lay_out(const struct report *report, const struct shown_stages *shown)
{
    static const size_t dispensable[] = {CELL_COUNT, CELL_SELF, CELL_LATENCY, CELL_HELD};
    struct columns columns = {0};
    struct units_text cells[COLUMNS_MOST];
    char buffer[CAPTION_BYTES];
    for (size_t i = 0; i < shown->count; i++) {
        const struct stage *stage = &report->stages->items[shown->indexes[i]];
        columns_widen_name(&columns, caption_process(report->trace, stage->process, buffer));
        columns_widen_name(&columns, stage_caption(report->trace, stage, buffer, sizeof buffer));
        fill_cells(stage, cells);
        for (enum stage_cell cell = 0; cell < STAGE_CELLS; cell++) {
            columns_widen(&columns, cell, cells[cell].text);
            columns_widen(&columns, cell, cells[cell].text[0] ? headings[cell].text : "");
        }
    }
    columns_fit(&columns, dispensable, COUNT_OF(dispensable));
    return columns;
}

static void print_table(const struct report *report, bool after_text)
{
    struct shown_stages shown = {0};
    choose(report->stages, &shown);
    struct columns columns = lay_out(report, &shown);
    struct units_text cells[COLUMNS_MOST];
    char buffer[CAPTION_BYTES];
    uint32_t process = NO_ID;
    for (size_t i = 0; i < shown.count; i++) {
        const struct stage *stage = &report->stages->items[shown.indexes[i]];
        if (stage->process != process) {
            fputs(after_text || i > 0 ? "\n" : "", stdout);
            process = stage->process;
            columns_print(&columns, caption_process(report->trace, process, buffer), headings, "");
        }
        fill_cells(stage, cells);
        columns_print(&columns, stage_caption(report->trace, stage, buffer, sizeof buffer), cells,
                      "");
    }
    prose_rest(report->stages->count, shown.count);
}

/* Beside a path in trouble, neither an all-clear nor the same stuck thread adds anything. */
static bool adds_to_the_answer(const struct report *report)
{
    const struct stages *stages = report->stages;
    const struct pipeline *sick = pipelines_sick(&stages->pipelines);
    enum bottleneck_kind kind = stages->bottleneck.kind;
    if (sick &&
        (bottleneck_is_paced(kind) || (kind == BOTTLENECK_STUCK && sick->state == PIPELINE_STUCK &&
                                       stages->bottleneck.process == sick->process)))
        return false;
    return answer_text_kind(report) != ANSWER_BOTTLENECK &&
           (stages->count > 0 || stages->bottleneck.thread != NO_ID);
}

void stages_text_print(const struct report *report)
{
    const struct stages *stages = report->stages;
    bool tell = adds_to_the_answer(report);
    if (tell || stages->count > 0)
        puts(stages->count > 0 ? "\nStages" : "\nBottleneck");
    if (tell) {
        prose_paragraph("  ", "%s", stages->bottleneck.sentence);
        answer_text_evidence("  ", report);
    }
    print_table(report, tell);
}
