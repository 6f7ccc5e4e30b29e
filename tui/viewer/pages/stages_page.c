/* The Stages view. A narrow screen drops the columns that matter least. */
#include <stdio.h>
#include <string.h>

#include "model/naming/caption.h"
#include "tui/viewer/pages/pages.h"

enum {
    MOST_NAME = 60,
    LOAD_BAR = 10
};

enum stage_column {
    STAGE_RATE,
    STAGE_SELF,
    STAGE_CPU,
    STAGE_WAIT,
    STAGE_GPU,
    STAGE_MEDIAN,
    STAGE_P99,
    STAGE_LATENCY,
    STAGE_COLUMNS
};

static const struct {
    const char *title;
    int least_columns;
} stage_columns[STAGE_COLUMNS] = {
    [STAGE_RATE] = {"calls/s", 0},  [STAGE_SELF] = {"self time", 100},
    [STAGE_CPU] = {"self cpu", 60}, [STAGE_WAIT] = {"waiting", 70},
    [STAGE_GPU] = {"GPU", 50},      [STAGE_MEDIAN] = {"median", 0},
    [STAGE_P99] = {"p99", 80},      [STAGE_LATENCY] = {"in to out", 116},
};

static struct units_text stage_figure(const struct stage *stage, enum stage_column column)
{
    /* Blocked on a queue or the clock, and off the CPU for any other reason. */
    int64_t waiting_ns = stage->wait_ns < 0 && stage->off_cpu_ns < 0
                             ? -1
                             : max_ns(stage->wait_ns, 0) + max_ns(stage->off_cpu_ns, 0);
    int64_t times_ns[STAGE_COLUMNS] = {
        [STAGE_SELF] = stage->self_ns,      [STAGE_CPU] = stage->cpu_ns,
        [STAGE_WAIT] = waiting_ns,          [STAGE_GPU] = stage->gpu_ns,
        [STAGE_MEDIAN] = stage->median_ns,  [STAGE_P99] = stage->p99_ns,
        [STAGE_LATENCY] = stage->latency_ns};
    struct units_text text = {"–"};
    if (column == STAGE_RATE && stage->rate_hz >= 0)
        snprintf(text.text, sizeof text.text, "%.*f", stage->rate_hz < 100, stage->rate_hz);
    if (column == STAGE_RATE)
        return text;
    if (column >= STAGE_MEDIAN || times_ns[column] < 0)
        return page_time(times_ns[column]);
    if (times_ns[column] == 0)
        return (struct units_text){"0"};
    return page_time(times_ns[column] / max_ns(1, (int64_t)stage->count));
}

static int width_of(enum stage_column column)
{
    return page_within((int)strlen(stage_columns[column].title) + 2, FIGURE_WIDTH, MOST_NAME);
}

/* With no stage, the titles. */
static void write_stage(struct pen *pen, const struct stage *stage, const char *caption,
                        bool blamed)
{
    int columns = pen->grid->columns, bar = columns >= 110 ? LOAD_BAR : 0, used = bar + 5 + 3;
    for (enum stage_column column = 0; column < STAGE_COLUMNS; column++)
        used += columns >= stage_columns[column].least_columns ? width_of(column) : 0;
    struct pen name = grid_field(pen, page_within(columns - used, 10, MOST_NAME));
    name.end--;
    if (stage) {
        grid_right(&name, STYLE_WARN, blamed ? " ← limit" : stage->partial ? " ╳" : "");
        grid_text(&name, blamed ? STYLE_STRONG : STYLE_PLAIN, caption);
        page_bar(pen, bar, blamed ? STYLE_WARN : STYLE_GOOD, stage->load);
        page_figure(pen, 5, STYLE_PLAIN, page_percent(stage->load).text);
    } else {
        grid_text(&name, STYLE_DIM, "stage");
        page_figure(pen, bar + 5, STYLE_DIM, bar ? "thread load" : "load");
    }
    for (enum stage_column column = 0; column < STAGE_COLUMNS; column++)
        if (columns >= stage_columns[column].least_columns)
            page_figure(pen, width_of(column), stage ? STYLE_PLAIN : STYLE_DIM,
                        stage ? stage_figure(stage, column).text : stage_columns[column].title);
}

static void write_process(struct page *page, const struct viewer *viewer,
                          const struct stages *stages, uint32_t process)
{
    char buffer[CAPTION_BYTES];
    page_heading(page, caption_process(viewer->trace, process, buffer));
    for (size_t i = 0; stages->process_count > 1 && i < stages->process_count; i++) {
        if (stages->by_process[i].process != process || process == stages->bottleneck.process ||
            strcmp(stages->by_process[i].sentence, stages->bottleneck.sentence) == 0)
            continue;
        page_line(page);
        page_wrap_text(page, STYLE_DIM, stages->by_process[i].sentence);
    }
    write_stage(page_line(page), NULL, "", false);
}

static void write_page(struct page *page, void *context)
{
    struct viewer *viewer = context;
    const struct cached_analysis *cached = pages_analysis(page, viewer, ANALYSIS_STAGES);
    if (!cached)
        return;
    const struct stages *stages = &cached->stages;
    char scope[64], heading[128];
    snprintf(heading, sizeof heading, "What limits throughput, over %s",
             state_scope(viewer, ANALYSIS_STAGES, cached->span, scope));
    page_heading(page, heading);
    page_line(page);
    page_wrap_text(page, STYLE_STRONG, stages->bottleneck.sentence);
    pages_bottleneck(page, viewer, cached);
    uint32_t process = NO_ID;
    for (size_t i = 0; i < stages->count; i++) {
        const struct stage *stage = &stages->items[i];
        char buffer[CAPTION_BYTES];
        const char *caption = stage_caption(viewer->trace, stage, buffer, sizeof buffer);
        if (!pages_passes(viewer, caption))
            continue;
        if (stage->process != process)
            write_process(page, viewer, stages, process = stage->process);
        struct pen *pen = page_item(page, stage->slowest);
        if (page_in_sight(page))
            write_stage(pen, stage, caption, i == stages->bottleneck.stage);
    }
    if (process == NO_ID)
        return;
    page_line(page);
    page_line(page);
    page_wrap_text(page, STYLE_DIM,
                   "Times are for one call. Self time leaves out nested stages. Waiting is on a "
                   "queue, the clock, a lock, the GPU or a sleep. A dash was not measured.");
}

void stages_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, write_page);
}
