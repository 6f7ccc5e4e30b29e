/* Counters count the whole GPU. They are called a kernel's only where nothing else can be in them.
 */
#include "tui/viewer/timeline/hardware_details.h"

#include "model/analysis/work/counter_means.h"
#include "model/analysis/work/preemption.h"
#include "model/naming/caption.h"
#include "tui/viewer/timeline/draw_meter.h"

/* Telling whose samples they are takes a step for each, which a key cannot afford past this. */
#define LONGEST_ATTRIBUTED_NS SECOND_NS

static struct counter_shares shares_over(const struct sheet *sheet, int32_t gpu_id,
                                         struct span span)
{
    struct counter_shares shares;
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        shares.of[counter] =
            meter_sums_share(&sheet->viewer->sums, sheet->trace,
                             hardware_counter(sheet->trace, gpu_id, counter), span);
    return shares;
}

/* Under the timeline they are brief, and `before` leads the first. */
static void write_shares(struct sheet *sheet, enum line line, const char *before,
                         struct counter_shares shares)
{
    static const struct {
        enum counter counter;
        const char *word, *on_page;
    } briefs[COUNTERS] = {{COUNTER_SM_ACTIVE, "SMs", "SMs active"},
                          {COUNTER_DRAM, "bandwidth", "bandwidth"},
                          {COUNTER_TENSOR, "tensor", "tensor cores"},
                          {COUNTER_WARPS, "warps", "warps"}};
    bool any = false;
    for (size_t i = 0; i < COUNTERS; i++) {
        double share = shares.of[briefs[i].counter];
        char label[64];
        if (share < 0)
            continue;
        snprintf(label, sizeof label, "%s%s", any ? "" : before, briefs[i].word);
        /* Without its lead, a figure would be taken for the selection's own. */
        if (sheet->page)
            sheet_fact(sheet, line, briefs[i].on_page, "%s of the peak", page_percent(share).text);
        else if (!sheet_fact(sheet, line, label, "%s", page_percent(share).text))
            break;
        any = true;
    }
}

static bool is_counted(const struct trace *trace, int32_t gpu_id)
{
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        if (meter_sums_lane(trace, hardware_counter(trace, gpu_id, counter)))
            return true;
    return false;
}

static void write_holders(struct sheet *sheet, enum line line, struct span span)
{
    const struct sorted_engine *engine =
        engine_rows_of(&sheet->viewer->engines, hardware_residency(sheet->trace));
    char text[CAPTION_BYTES];
    if (!engine)
        return;
    engine_rows_describe(engine, sheet->trace, span, text, sizeof text);
    sheet_fact(sheet, line, "GPU held by", "%s%s", text[0] ? text : "no known holder",
               engine_rows_coverage(engine, sheet->trace, span) == COVERAGE_LOST
                   ? "; ╳ records were lost"
                   : "");
}

void hardware_details_kernel(struct sheet *sheet, uint32_t stream, struct slice kernel)
{
    static const char *const meanings[] = {
        [ATTRIBUTED] = "are those of the samples inside it, with no other recorded work in them",
        [ATTRIBUTION_SHORT] = "are the whole GPU's around it: it holds no whole sample",
        [ATTRIBUTION_SHARED] = "are the whole GPU's in its time, with any other work",
    };
    const struct trace *trace = sheet->trace;
    struct span span = slice_span(kernel);
    struct preemption away = preemption_of(trace, hardware_residency(trace), stream, span);
    if (away.away_ns > 0) {
        sheet_fact(sheet, FIRST_LINE, "own turns", "%s",
                   units_time(span_length_ns(span) - away.away_ns).text);
        sheet_fact(sheet, PAGE_ONLY, "others' turns", "%u, which took %s with the switches",
                   away.turns, units_time(away.away_ns).text);
        write_holders(sheet, PAGE_ONLY, span);
    }
    int32_t gpu_id = trace->gpus.items[trace->streams.items[stream].gpu].id;
    if (!is_counted(trace, gpu_id))
        return;
    /* Of too little of its time, a mean would not be the kernel's. */
    struct counter_shares shares = shares_over(sheet, gpu_id, span);
    bool sampled = false;
    for (enum counter counter = 0; counter < COUNTERS; counter++)
        sampled |= shares.of[counter] >= 0;
    enum attribution whose = !sampled ? ATTRIBUTION_UNSAMPLED
                             : span_length_ns(span) > LONGEST_ATTRIBUTED_NS
                                 ? ATTRIBUTION_SHARED
                                 : counter_means_of_kernel(trace, stream, kernel, &shares);
    if (whose == ATTRIBUTION_UNSAMPLED) {
        sheet_fact(sheet, PAGE_ONLY, "counters", "were lost or not sampled in its time");
        return;
    }
    write_shares(sheet, FIRST_LINE, whose == ATTRIBUTED ? "" : "whole GPU: ", shares);
    sheet_fact(sheet, PAGE_ONLY, "counters", "%s", meanings[whose]);
}

void hardware_details_span(struct sheet *sheet, struct span span)
{
    int32_t gpu_id = state_gpu_id(sheet->viewer);
    write_shares(sheet, FIRST_LINE, "", shares_over(sheet, gpu_id, span));
    if (gpu_id == 0)
        write_holders(sheet, PAGE_ONLY, span);
}

static void reading_facts(struct sheet *sheet, uint32_t meter, struct slice slice)
{
    const struct viewer *viewer = sheet->viewer;
    char buffer[CAPTION_BYTES];
    int32_t gpu_id;
    enum counter counter;
    bool counts = hardware_is_counter(sheet->trace, meter, &gpu_id, &counter);
    sheet_title(sheet, counts ? "counter" : "meter", caption_meter(sheet->trace, meter, buffer));
    sheet_fact(sheet, FIRST_LINE, "reading", "%s",
               draw_meter_reading(viewer, meter, slice.start_ns).text);
    sheet_time(sheet, slice_span(slice), 0);
    if (!counts)
        return;
    sheet_fact(sheet, PAGE_ONLY, "it counts", "all the work on GPU %d, recorded or not", gpu_id);
    if (sheet->page)
        page_heading(sheet->page, "In the cursor's column");
    int column = axis_column(viewer->at.axis, viewer->at.cursor_ns);
    struct span span = span_clip(axis_columns(viewer->at.axis, column, column + 1), viewer->extent);
    write_shares(sheet, SECOND_LINE, "this column: ", shares_over(sheet, gpu_id, span));
}

static void turn_facts(struct sheet *sheet, struct slice turn)
{
    const struct trace *trace = sheet->trace;
    uint32_t process = preemption_holder(trace, turn);
    sheet_fact(sheet, FIRST_LINE, "context", "%u", trace_label(trace, turn.label)->event);
    sheet_fact(sheet, SECOND_LINE, "not work:", "a holder may be idle");
    if (process == NO_ID || !coverage_recorded(trace, process, SOURCE_KERNELS))
        sheet_fact(sheet, SECOND_LINE, "its kernels", "were not recorded");
}

static void job_facts(struct sheet *sheet, struct slice job)
{
    const struct trace *trace = sheet->trace;
    struct job_submitter submitter = hardware_submitter(trace, job);
    uint32_t thread = hardware_submitting_thread(trace, submitter);
    char buffer[CAPTION_BYTES];
    const char *process =
        caption_outsider(trace, trace_label(trace, job.label)->name, submitter.pid, buffer);
    if (submitter.tid)
        sheet_fact(sheet, FIRST_LINE, "queued", "%s", units_time(job.arg * US_NS).text);
    if (thread != NO_ID)
        sheet_path(sheet, "from", thread,
                   (struct slice){.start_ns = submitter.time_ns, .end_ns = submitter.time_ns});
    else if (submitter.tid)
        sheet_fact(sheet, SECOND_LINE, "from", "thread %d of %s, which was not recorded",
                   submitter.tid, process);
    else
        sheet_fact(sheet, SECOND_LINE, "from", "a submission that was not recorded");
    if (thread != NO_ID)
        sheet_fact(sheet, PAGE_ONLY, "process", "%s", process);
}

void hardware_details_slice(struct sheet *sheet, struct placed at)
{
    const struct trace *trace = sheet->trace;
    uint32_t meter = trace->lanes.items[at.lane].owner;
    const struct label *label = trace_label(trace, at.slice.label);
    char buffer[CAPTION_BYTES], own[CAPTION_BYTES], kind[CAPTION_BYTES + 8];
    const char *name = caption_meter(trace, meter, own);
    if (label->kind == SLICE_SAMPLE) {
        reading_facts(sheet, meter, at.slice);
        return;
    }
    const char *caption = caption_slice(trace, at.slice, buffer);
    snprintf(kind, sizeof kind, "%.200s job", name);
    if (label->kind == SLICE_JOB || label->kind == SLICE_RESIDENT)
        sheet_title(sheet, label->kind == SLICE_JOB ? kind : "GPU held by", caption);
    else
        sheet_title(sheet, caption, name);
    sheet_time(sheet, slice_span(at.slice), label->flags);
    if (label->kind == SLICE_JOB)
        job_facts(sheet, at.slice);
    else if (label->kind == SLICE_RESIDENT)
        turn_facts(sheet, at.slice);
    else if (at.slice.arg > 0)
        sheet_fact(sheet, FIRST_LINE, "lost", "%s", page_count(at.slice.arg).text);
}
