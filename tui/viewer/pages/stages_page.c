/* The Stages view. A narrow screen drops the columns that matter least. */
#include <stdio.h>
#include <string.h>

#include "model/naming/caption.h"
#include "tui/report/wording.h"
#include "tui/viewer/pages/pages.h"
#include "tui/viewer/pages/paths_table.h"

enum {
    LEAST_NAME = 10,
    ROOMY_NAME = 28,
    MOST_NAME = 60,
    LOAD_BAR = 10,
    LOAD_WIDTH = 5
};

enum stage_column {
    STAGE_RATE,
    STAGE_SELF,
    STAGE_CPU,
    STAGE_WAIT,
    STAGE_GPU,
    STAGE_MEDIAN,
    STAGE_P99,
    STAGE_MAX,
    STAGE_LATENCY,
    STAGE_FILL,
    STAGE_HELD,
    STAGE_COLUMNS
};

static const struct {
    const char *title;
    int width;
} stage_columns[STAGE_COLUMNS] = {
    [STAGE_RATE] = {"calls/s", 9},
    [STAGE_SELF] = {"self time", 11},
    [STAGE_CPU] = {"self cpu", 10},
    [STAGE_WAIT] = {"waiting", 9},
    [STAGE_GPU] = {"GPU", 9},
    [STAGE_MEDIAN] = {"median", 9},
    [STAGE_P99] = {"p99", 9},
    [STAGE_MAX] = {"max", 9},
    [STAGE_LATENCY] = {"in to out", 11},
    [STAGE_FILL] = {"fill", 6},
    [STAGE_HELD] = {"held", 9},
};

/* In the order in which a narrow screen gives them up. */
static const enum stage_column dispensable[] = {STAGE_SELF, STAGE_P99,     STAGE_CPU,
                                                STAGE_WAIT, STAGE_LATENCY, STAGE_HELD,
                                                STAGE_GPU,  STAGE_FILL,    STAGE_MAX};

struct stage_layout {
    int name_width, bar_width;
    unsigned shown; /* bits by enum stage_column */
};

static struct units_text stage_figure(const struct stage *stage, enum stage_column column)
{
    /* Blocked on a queue or the clock, and off the CPU for any other reason. */
    int64_t waiting_ns = stage->wait_ns < 0 && stage->off_cpu_ns < 0
                             ? -1
                             : max_ns(stage->wait_ns, 0) + max_ns(stage->off_cpu_ns, 0);
    int64_t times_ns[STAGE_COLUMNS] = {
        [STAGE_SELF] = stage->self_ns,     [STAGE_CPU] = stage->cpu_ns,
        [STAGE_WAIT] = waiting_ns,         [STAGE_GPU] = stage->gpu_ns,
        [STAGE_MEDIAN] = stage->median_ns, [STAGE_P99] = stage->p99_ns,
        [STAGE_MAX] = stage->max_ns,       [STAGE_LATENCY] = stage->latency_ns};
    struct units_text text = {"–"};
    if (column == STAGE_RATE && stage->rate_hz >= 0)
        snprintf(text.text, sizeof text.text, "%.*f", stage->rate_hz < 100, stage->rate_hz);
    if (column == STAGE_RATE)
        return text;
    if (column == STAGE_HELD)
        return wording_held(stage->held, stage->most_held);
    if (column == STAGE_FILL)
        return stage->fill < 0 ? (struct units_text){""} : page_percent(stage->fill);
    if (column == STAGE_LATENCY && stage->latency_ns < 0)
        return (struct units_text){""};
    if (column >= STAGE_MEDIAN || times_ns[column] < 0)
        return page_time(times_ns[column]);
    if (times_ns[column] == 0)
        return (struct units_text){"0"};
    return page_time(times_ns[column] / max_ns(1, (int64_t)stage->count));
}

static int room_for_names(struct stage_layout layout, int columns)
{
    int room = columns - 3 - layout.bar_width - LOAD_WIDTH;
    for (enum stage_column column = 0; column < STAGE_COLUMNS; column++)
        room -= layout.shown >> column & 1 ? stage_columns[column].width : 0;
    return room;
}

/* The GPU's and the queues' columns are there only where a stage has something for them. */
static struct stage_layout lay_out(const struct stages *stages, int columns)
{
    unsigned optional = 1U << STAGE_GPU | 1U << STAGE_LATENCY | 1U << STAGE_FILL | 1U << STAGE_HELD;
    struct stage_layout layout = {0, columns >= 110 ? LOAD_BAR : 0,
                                  ((1U << STAGE_COLUMNS) - 1) & ~optional};
    for (const struct stage *stage = stages->items; stage < stages->items + stages->count; stage++)
        layout.shown |= (unsigned)(stage->gpu_ns != 0) << STAGE_GPU |
                        (unsigned)(stage->latency_ns >= 0) << STAGE_LATENCY |
                        (unsigned)(stage->fill >= 0) << STAGE_FILL |
                        (unsigned)(stage->held >= 0) << STAGE_HELD;
    int roomy = page_within(columns * 2 / 9, LEAST_NAME, ROOMY_NAME);
    for (size_t i = 0; i < COUNT_OF(dispensable) && room_for_names(layout, columns) < roomy; i++)
        layout.shown &= ~(1U << dispensable[i]);
    layout.name_width = page_within(room_for_names(layout, columns), LEAST_NAME, MOST_NAME);
    return layout;
}

/* With no stage, the titles. */
static void write_stage(struct pen *pen, struct stage_layout layout, const struct stage *stage,
                        const char *caption, bool blamed)
{
    int bar = layout.bar_width;
    struct pen name = grid_field(pen, layout.name_width);
    name.end--;
    if (stage) {
        grid_right(&name, STYLE_WARN, blamed ? " ← limit" : stage->partial ? " ╳" : "");
        grid_text(&name, blamed ? STYLE_STRONG : STYLE_PLAIN, caption);
        page_bar(pen, bar, blamed ? STYLE_WARN : STYLE_GOOD, stage->load);
        page_figure(pen, LOAD_WIDTH, STYLE_PLAIN, page_percent(stage->load).text);
    } else {
        grid_text(&name, STYLE_DIM, "stage");
        page_figure(pen, bar + LOAD_WIDTH, STYLE_DIM, bar ? "thread load" : "load");
    }
    for (enum stage_column column = 0; column < STAGE_COLUMNS; column++)
        if (layout.shown >> column & 1)
            page_figure(pen, stage_columns[column].width, stage ? STYLE_PLAIN : STYLE_DIM,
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
    paths_table_write(page, viewer, cached);
    page_heading(page, heading);
    page_line(page);
    page_wrap_text(page, STYLE_STRONG, stages->bottleneck.sentence);
    pages_bottleneck(page, viewer, cached);
    struct stage_layout layout = lay_out(stages, page->grid->columns);
    uint32_t process = NO_ID;
    for (size_t i = 0; i < stages->count; i++) {
        const struct stage *stage = &stages->items[i];
        char buffer[CAPTION_BYTES];
        const char *caption = stage_caption(viewer->trace, stage, buffer, sizeof buffer);
        if (!pages_passes(viewer, caption))
            continue;
        if (stage->process != process) {
            write_process(page, viewer, stages, process = stage->process);
            write_stage(page_line(page), layout, NULL, "", false);
        }
        struct pen *pen = page_item(page, stage->slowest);
        if (page_in_sight(page))
            write_stage(pen, layout, stage, caption, i == stages->bottleneck.stage);
    }
    if (process == NO_ID)
        return;
    page_line(page);
    page_line(page);
    page_wrap_text(page, STYLE_DIM,
                   "Times are for one call. Self time leaves out nested stages. Waiting is on a "
                   "queue, the clock, a lock, the GPU or a sleep. A dash was not measured.");
    if (layout.shown >> STAGE_FILL & 1) {
        page_line(page);
        page_wrap_text(page, STYLE_DIM,
                       "A queue's fill is the usual share of its limit. It usually held so many "
                       "buffers, and at most those in brackets.");
    }
}

void stages_page_draw(struct viewer *viewer, struct grid *grid)
{
    pages_draw(viewer, grid, write_page);
}
