/* Made-up traces with counters, residency and jobs. Each right answer follows from how its trace is
 * built. */
#ifndef DSTOP_TESTS_UNIT_HARDWARE_FIXTURE_H
#define DSTOP_TESTS_UNIT_HARDWARE_FIXTURE_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/analysis/stages/stages.h"
#include "model/analysis/summary/board.h"
#include "model/analysis/summary/top.h"
#include "model/analysis/work/counter_means.h"
#include "model/analysis/work/preemption.h"
#include "tests/support/shapes.h"
#include "tests/support/unit.h"

#define SAMPLE_NS (100 * US_NS)
#define assert_near(value, wanted, slack) assert_float_equal((value), (wanted), (slack))
#define assert_says(text, part) assert_non_null(strstr((text), (part)))

static inline void add(struct trace *trace, uint32_t lane, struct label label, struct span span,
                       uint32_t arg)
{
    assert_true(trace_add_slice(
        trace, lane,
        (struct slice){span.from_ns, span.to_ns, trace_add_label(trace, &label), arg}));
}

static inline struct span in_us(int64_t from_us, int64_t to_us)
{
    return (struct span){from_us * US_NS, to_us * US_NS};
}

/* One GPU of 16 SMs, and processes 100, 101 and so on, each with two streams. */
static inline struct trace *open_trace(uint32_t processes, int64_t length_us)
{
    struct trace *trace = trace_open();
    trace->window = in_us(0, length_us);
    uint32_t gpu = trace_add_gpu(trace, 0);
    trace->gpus.items[gpu].sm_count = 16;
    for (uint32_t id = 0; id < processes; id++) {
        trace_add_process(trace, 100 + (int32_t)id);
        trace->processes.items[id].covered[SOURCE_KERNELS] = trace->window;
        for (uint32_t number = 13; number < 15; number++) {
            uint32_t stream = trace_stream(trace, id, 1, number);
            trace->streams.items[stream].gpu = gpu;
            trace->streams.items[stream].kind = STREAM_NON_BLOCKING;
        }
    }
    return trace;
}

static inline void add_kernel(struct trace *trace, uint32_t stream, const char *name,
                              struct span span)
{
    add(trace, trace_lane(trace, LANE_STREAM, stream),
        (struct label){.kind = SLICE_KERNEL, .name = trace_add_text(trace, name)}, span, 0);
}

static inline uint32_t engine_lane(struct trace *trace, const char *key, const char *name)
{
    uint32_t meter = board_meter(trace, key);
    return meter == NO_ID ? hardware_add_engine(trace, key, name) : trace->meters.items[meter].lane;
}

static inline uint32_t residency(struct trace *trace)
{
    return engine_lane(trace, HARDWARE_RESIDENCY, "held by");
}

static inline void add_turn(struct trace *trace, uint32_t pid, uint32_t context, struct span span)
{
    add(trace, residency(trace),
        (struct label){.kind = SLICE_RESIDENT,
                       .name = trace_add_text(trace, pid >= 200 ? "other" : "app"),
                       .event = context},
        span, pid);
}

static inline void add_loss(struct trace *trace, uint32_t lane, struct span span)
{
    add(trace, lane, (struct label){.kind = SLICE_ENGINE_LOST}, span, 7);
}

static inline struct analysis *analyse(struct trace *trace)
{
    struct error error;
    assert_true(trace_commit(trace));
    struct analysis *analysis =
        analysis_open(trace, (struct analysis_options){.span = {TIME_MIN, TIME_MAX}}, &error);
    assert_non_null(analysis);
    return analysis;
}

static inline void finish(struct analysis *analysis, struct trace *trace)
{
    analysis_close(analysis);
    trace_close(trace);
}

static inline const char *warning_of(const struct analysis *analysis, const char *id)
{
    const char *text = NULL;
    for (size_t i = 0; i < analysis->warnings.count; i++) {
        if (strcmp(analysis->warnings.items[i].id, id) != 0)
            continue;
        assert_null(text);
        text = analysis->warnings.items[i].text;
    }
    return text;
}

static inline const struct kernel_figures *
kernel_named(const struct trace *trace, const struct gpu_result *gpu, const char *name)
{
    for (size_t i = 0; i < gpu->use.kernels.count; i++)
        if (strcmp(trace_text(trace, gpu->use.kernels.items[i].name), name) == 0)
            return &gpu->use.kernels.items[i];
    abort();
}

#endif
