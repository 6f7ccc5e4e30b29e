/* The table leaves out threads that only wait in a library, of which a framework has dozens. */
#include "tui/report/threads_text.h"

#include <stdio.h>
#include <stdlib.h>

#include "model/analysis/threads/samples.h"
#include "model/analysis/threads/states.h"
#include "model/naming/sites.h"
#include "tui/cli/source_line.h"
#include "tui/report/prose.h"

enum {
    MOST_THREADS = 16,
    PLACE_COLUMN = 62,
    /* A library's thread is listed if it runs for one part in this many. */
    BUSY_PARTS = 100
};

struct thread_row {
    uint32_t thread, site;
    int64_t time_ns[RUN_STATES], known_ns, active_ns;
};

void threads_text_source(const char *lead, const struct trace *trace, uint32_t site)
{
    struct source_line line = source_line_read(trace, site, NO_ID);
    if (line.text[0])
        prose_paragraph(lead, "%s: %s", sites_place(trace, site).text, line.text);
}

static bool fill_row(const struct trace *trace, struct span span, site_times *sites,
                     struct thread_row *row)
{
    if (states_is_dstops(trace, row->thread) || !states_sum(trace, row->thread, span, row->time_ns))
        return false;
    for (enum run_state state = 0; state < RUN_STATES; state++)
        row->known_ns += row->time_ns[state];
    row->active_ns = row->time_ns[STATE_RUNNING] + row->time_ns[STATE_GPU];
    if (samples_sites(trace, row->thread, span, sites) && sites->count > 0)
        row->site = sites->items[0].site;
    return (row->site && !sites_is_library(trace, row->site)) ||
           row->active_ns >= row->known_ns / BUSY_PARTS;
}

static int compare_activity(const void *left, const void *right)
{
    const struct thread_row *a = left, *b = right;
    if (a->active_ns != b->active_ns)
        return a->active_ns > b->active_ns ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static void print_row(const struct trace *trace, const struct thread_row *row)
{
    const struct thread *thread = &trace->threads.items[row->thread];
    putchar(' ');
    prose_cell(-14, "%s", states_thread_name(trace, row->thread));
    prose_cell(7, "%d", thread->tid);
    for (enum run_state state = 0; state < STATE_OTHER; state++) {
        double percent = 100 * (double)row->time_ns[state] / (double)row->known_ns;
        prose_cell(state == STATE_SLEEP ? 5 : 4, percent < 0.5 ? "." : "%.0f", percent);
    }
    if (row->site) {
        putchar(' ');
        struct site_text place = sites_place(trace, row->site);
        int room = prose_line_columns() - PLACE_COLUMN;
        prose_cell(prose_width(place.text) > room ? -room : 1, "%s", place.text);
    }
    putchar('\n');
}

void threads_text_table(const struct trace *trace, struct span span)
{
    ARRAY(struct thread_row) rows = {0};
    site_times sites = {0};
    for (uint32_t id = 0; id < trace->threads.count; id++) {
        struct thread_row row = {.thread = id};
        if (fill_row(trace, span, &sites, &row) && !ARRAY_PUSH(rows, row))
            break;
    }
    if (rows.count > 0) {
        qsort(rows.items, rows.count, sizeof *rows.items, compare_activity);
        printf("\nThreads (%% of their time: running, or waiting for what)\n"
               "  %-14s %7s %4s %4s %4s %4s %4s %5s %4s  %s\n",
               "Name", "tid", "run", "core", "GIL", "lock", "I/O", "sleep", "GPU", "most at");
    }
    for (size_t i = 0; i < rows.count && i < MOST_THREADS; i++)
        print_row(trace, &rows.items[i]);
    prose_rest(rows.count, MOST_THREADS);
    free(rows.items);
    free(sites.items);
}
