/* A trace whose every time is known, for the tests of stages. Times are microseconds. */
#ifndef DSTOP_TESTS_UNIT_STAGE_FIXTURE_H
#define DSTOP_TESTS_UNIT_STAGE_FIXTURE_H

#include <stdio.h>
#include <string.h>

#include "model/analysis/stages/stages.h"
#include "model/analysis/verdict/analysis.h"
#include "model/naming/frameworks.h"
#include "model/naming/names.h"
#include "tests/support/unit.h"

enum {
    WINDOW_US = 1000000
};

static struct trace *trace;
static struct stages stages;

static inline int set_up(void **state)
{
    (void)state;
    trace = trace_open();
    trace->window = (struct span){0, WINDOW_US * US_NS};
    trace_add_process(trace, 100);
    trace_add_gpu(trace, 0);
    for (enum source source = 0; source < SOURCE_COUNT; source++)
        trace->processes.items[0].covered[source] = trace->window;
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    stages_release(&stages);
    trace_close(trace);
    return 0;
}

static inline struct slice put(enum lane_kind kind, int32_t tid, struct label label, uint32_t arg,
                               int64_t from_us, int64_t to_us)
{
    uint32_t owner =
        kind == LANE_STREAM ? trace_stream(trace, 0, 1, 7) : trace_thread(trace, 0, tid);
    if (kind == LANE_STREAM)
        trace->streams.items[owner].gpu = 0;
    struct slice slice = {from_us * US_NS, to_us * US_NS, trace_add_label(trace, &label), arg};
    assert_true(trace_add_slice(trace, trace_lane(trace, kind, owner), slice));
    return slice;
}

static inline struct slice named(enum slice_kind kind, int32_t tid, const char *domain,
                                 const char *category, const char *name, int64_t from_us,
                                 int64_t to_us)
{
    struct label label = {.kind = (uint16_t)kind,
                          .domain = trace_add_text(trace, domain),
                          .category = trace_add_text(trace, category)};
    uint32_t arg = names_set(trace, &label, name);
    return put(kind == SLICE_SPAN ? LANE_SPANS : LANE_RANGES, tid, label, arg, from_us, to_us);
}

static inline void range(int32_t tid, const char *name, int64_t from_us, int64_t to_us)
{
    named(SLICE_RANGE, tid, "", "", name, from_us, to_us);
}

static inline void plain(enum lane_kind lane, enum slice_kind kind, int32_t tid, const char *name,
                         uint32_t arg, int64_t from_us, int64_t to_us)
{
    put(lane, tid, (struct label){.kind = (uint16_t)kind, .name = trace_add_text(trace, name)}, arg,
        from_us, to_us);
}

static inline void element(int32_t tid, const char *name, uint32_t cpu_us, int64_t from_us,
                           int64_t to_us)
{
    plain(LANE_RANGES, SLICE_ELEMENT, tid, name, cpu_us, from_us, to_us);
}

static inline void turn(int32_t tid, const char *name, uint32_t cpu_us, int64_t from_us,
                        int64_t to_us)
{
    struct label label = {.kind = SLICE_ELEMENT,
                          .name = trace_add_text(trace, name),
                          .category = trace_add_text(trace, "own thread")};
    put(LANE_RANGES, tid, label, cpu_us, from_us, to_us);
}

static inline void waits(int32_t tid, const char *name, int64_t from_us, int64_t to_us)
{
    plain(LANE_RANGES, SLICE_ELEMENT_WAIT, tid, name, 0, from_us, to_us);
}

static inline void launch(int32_t tid, int64_t at_us, int64_t length_us)
{
    static uint32_t correlation;
    plain(LANE_CALLS, SLICE_CALL, tid, "cudaLaunchKernel", ++correlation, at_us, at_us + 3);
    plain(LANE_CALLS, SLICE_CALL, tid, "cuLaunchKernel", correlation, at_us + 1, at_us + 2);
    plain(LANE_STREAM, SLICE_KERNEL, 0, "gemm", correlation, at_us + 5, at_us + 5 + length_us);
}

static inline void find(struct span span)
{
    stages_release(&stages);
    assert_true(trace_commit(trace));
    struct error error;
    struct analysis *analysis =
        analysis_open(trace, (struct analysis_options){.span = span}, &error);
    assert_true(analysis && stages_find(trace, span, analysis, &stages));
    analysis_close(analysis);
}

static inline const struct stage *stage(const char *name)
{
    for (size_t i = 0; i < stages.count; i++)
        if (strcmp(stages.items[i].name, name) == 0)
            return &stages.items[i];
    fail_msg("no stage is called %s", name);
    return stages.items;
}

static inline void expect(enum bottleneck_kind kind, const char *name)
{
    find(SPAN_ALL);
    if (stages.bottleneck.kind != kind)
        fail_msg("%s", stages.bottleneck.sentence);
    if (name)
        assert_string_equal(stages.items[stages.bottleneck.stage].name, name);
    else
        assert_int_equal(stages.bottleneck.stage, NO_ID);
}

static inline void expect_said(const char *words)
{
    if (!strstr(stages.bottleneck.sentence, words))
        fail_msg("%s", stages.bottleneck.sentence);
}

static inline void on_cpu(int32_t tid, int64_t from_us, int64_t to_us)
{
    plain(LANE_CPU, SLICE_CPU, tid, "", 0, from_us, to_us);
}

static inline void unrecord_cpu(void)
{
    trace->processes.items[0].covered[SOURCE_CPU] = (struct span){0, 0};
}

static inline void begin_anew(void)
{
    tear_down(NULL);
    set_up(NULL);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif
