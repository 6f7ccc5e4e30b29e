/* Counts slices by kind, and kernels frame by frame, which also proves that the GPU's clock and the
 * CPU's agree. */
#include "capture/doctor/selftest_verify.h"

#include <string.h>

#include "capture/doctor/selftest_target.h"
#include "model/analysis/verdict/analysis.h"
#include "model/trace/coverage.h"

#define CLOCK_SLACK_NS MS_NS

enum {
    PROCESSES = 2,
    REPLAYS_LEAST = 10
};

struct verification {
    struct findings *findings;
    const char *topic;
    const struct trace *trace;
    size_t slices[SLICE_KINDS];
    unsigned with_ranges; /* a bit for each process */
    size_t frames, wrong_frames, graph_kernels;
};

static size_t count_kernels(const struct trace *trace, struct span span)
{
    size_t count = 0;
    for (size_t l = 0; l < trace->lanes.count; l++) {
        const struct lane *lane = &trace->lanes.items[l];
        for (size_t r = 0; lane->kind == LANE_STREAM && r < lane->rows.count; r++) {
            const struct row *row = lane->rows.items[r];
            size_t end = row_starting_from(row, span.to_ns);
            for (size_t i = row_starting_from(row, span.from_ns); i < end; i++)
                count += trace_label(trace, row_slice(row, i).label)->kind == SLICE_KERNEL;
        }
    }
    return count;
}

static void count_slice(struct verification *verification, uint32_t process, struct slice slice)
{
    const struct label *label = trace_label(verification->trace, slice.label);
    struct span span = {slice.start_ns - CLOCK_SLACK_NS, slice.end_ns + CLOCK_SLACK_NS};
    verification->slices[label->kind]++;
    verification->graph_kernels += label->kind == SLICE_KERNEL && label->flags & LABEL_IN_GRAPH;
    if (label->kind != SLICE_RANGE)
        return;
    verification->with_ranges |= process < PROCESSES ? 1U << process : 0;
    if (strcmp(trace_text(verification->trace, label->name), SELFTEST_FRAME) != 0 ||
        (label->flags & (LABEL_CUT_START | LABEL_CUT_END)) ||
        coverage_of(verification->trace, process, NO_ID, SOURCE_KERNELS, span) != COVERAGE_KNOWN)
        return;
    verification->frames++;
    verification->wrong_frames +=
        count_kernels(verification->trace, span) != SELFTEST_MODELS * SELFTEST_KERNELS;
}

static void count_slices(struct verification *verification)
{
    for (size_t l = 0; l < verification->trace->lanes.count; l++) {
        const struct lane *lane = &verification->trace->lanes.items[l];
        for (size_t r = 0; r < lane->rows.count; r++)
            for (size_t i = 0; i < row_count(lane->rows.items[r]); i++)
                count_slice(verification, lane->process, row_slice(lane->rows.items[r], i));
    }
}

static enum finding_level level_of(bool passed)
{
    return passed ? FINDING_OK : FINDING_FAILURE;
}

static void verification_host(const struct verification *verification)
{
    const size_t *slices = verification->slices;
    size_t runs = slices[SLICE_CPU] + slices[SLICE_CPU_SAMPLED];
    uint64_t lost = coverage_lost(verification->trace, SPAN_ALL);
    bool whole = verification->trace->processes.count == PROCESSES &&
                 verification->with_ranges == (1U << PROCESSES) - 1 && lost == 0;
    /* Sampling may well see no tick of a pipeline this light. */
    bool timed = coverage_recorded(verification->trace, 0, SOURCE_CPU);
    findings_add(verification->findings, level_of(whole && timed), verification->topic,
                 "%zu ranges from %d of %d processes, %zu CPU slices, %zu meter samples, %llu lost",
                 slices[SLICE_RANGE], __builtin_popcount(verification->with_ranges), PROCESSES,
                 runs, slices[SLICE_SAMPLE], (unsigned long long)lost);
}

static void verification_gpu(const struct verification *verification)
{
    const size_t *slices = verification->slices;
    bool copies = false; /* they are left off where CUPTI may crash on them */
    for (uint32_t i = 0; i < verification->trace->processes.count; i++)
        copies |= coverage_recorded(verification->trace, i, SOURCE_COPIES);
    bool whole = (slices[SLICE_COPY] || !copies) && slices[SLICE_MEMSET] && slices[SLICE_CALL] &&
                 verification->frames && !verification->wrong_frames;
    findings_add(verification->findings, level_of(whole), verification->topic,
                 "%zu kernels, %zu copies, %zu memsets, %zu calls; %zu of %zu frames hold exactly "
                 "their %d kernels",
                 slices[SLICE_KERNEL], slices[SLICE_COPY], slices[SLICE_MEMSET], slices[SLICE_CALL],
                 verification->frames - verification->wrong_frames, verification->frames,
                 SELFTEST_MODELS * SELFTEST_KERNELS);
    if (slices[SLICE_KERNEL] && !copies)
        findings_untested(verification->findings, FINDING_NOTE, verification->topic,
                          "copies, which dstop does not record with this CUPTI");
}

/* The GPU was opened and the streams were made before the attach. */
static void verification_past(const struct verification *verification)
{
    const struct trace *trace = verification->trace;
    uint32_t sm_count = trace->gpus.count ? trace->gpus.items[0].sm_count : 0;
    unsigned known = 0;
    for (size_t i = 0; i < trace->streams.count; i++)
        known += trace->streams.items[i].lane != NO_ID &&
                 trace->streams.items[i].kind == STREAM_NON_BLOCKING;
    findings_add(verification->findings, level_of(sm_count && known == SELFTEST_MODELS),
                 verification->topic,
                 "the attach learnt of %u SMs, and that %u of %d earlier streams are non-blocking",
                 sm_count, known, SELFTEST_MODELS);
}

static void verification_verdict(const struct verification *verification, bool gpu)
{
    struct error error;
    struct analysis *analysis = analysis_open(
        verification->trace, (struct analysis_options){.span = {TIME_MIN, TIME_MAX}}, &error);
    if (!analysis) {
        findings_add(verification->findings, FINDING_FAILURE, verification->topic, "%s",
                     error.text);
        return;
    }
    enum verdict expected = gpu ? VERDICT_PARALLEL : VERDICT_UNKNOWN;
    findings_add(verification->findings, level_of(analysis->verdict == expected),
                 verification->topic, "the verdict is %s, and should be %s%s",
                 analysis_verdict_name(analysis->verdict), analysis_verdict_name(expected),
                 gpu ? "" : " without a GPU");
    analysis_close(analysis);
}

static void tell_notes(const struct selftest_window *window)
{
    const struct trace *trace = window->trace;
    for (size_t i = 0; i < trace->notes.count; i++) {
        const struct note *note = &trace->notes.items[i];
        if (note->level != NOTE_INFO)
            findings_add(window->findings,
                         note->level == NOTE_INCOMPLETE ? FINDING_FAILURE : FINDING_NOTE,
                         window->topic, "%s", trace_text(trace, note->text));
    }
}

static struct verification count_window(const struct selftest_window *window)
{
    struct verification verification = {
        .findings = window->findings, .topic = window->topic, .trace = window->trace};
    count_slices(&verification);
    return verification;
}

void selftest_verify(const struct selftest_window *window)
{
    tell_notes(window);
    if (window->trace->processes.count == 0) {
        findings_add(window->findings, FINDING_FAILURE, window->topic,
                     "the capture holds no process");
        return;
    }
    struct verification verification = count_window(window);
    verification_host(&verification);
    if (window->gpu) {
        verification_gpu(&verification);
        verification_past(&verification);
    }
    verification_verdict(&verification, window->gpu);
}

const char *selftest_verify_graph_warning(const struct trace *trace)
{
    return trace_note_text(trace, "cupti-old-graph");
}

void selftest_verify_graphs(const struct selftest_window *window)
{
    const char *warning = selftest_verify_graph_warning(window->trace);
    if (warning) {
        findings_add(window->findings, FINDING_OK, window->topic,
                     "this CUPTI cannot show them, and dstop says so: %s", warning);
        return;
    }
    tell_notes(window);
    struct verification verification = count_window(window);
    size_t graphs = verification.slices[SLICE_GRAPH], kernels = verification.slices[SLICE_KERNEL];
    uint64_t lost = coverage_lost(window->trace, SPAN_ALL);
    bool whole = graphs + kernels / SELFTEST_KERNELS >= REPLAYS_LEAST &&
                 verification.graph_kernels == kernels && lost == 0;
    findings_add(window->findings, level_of(whole), window->topic,
                 "with --light, graphs from before the attach gave %zu whole replays and %zu "
                 "kernels; %zu kernels are in no graph, %llu lost",
                 graphs, verification.graph_kernels, kernels - verification.graph_kernels,
                 (unsigned long long)lost);
}
