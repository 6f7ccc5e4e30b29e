/* Each lane is made when it is first used, as a recorder that is switched on late makes it. */
#include "tests/support/scene_hardware.h"

#include "model/analysis/summary/board.h"
#include "tests/support/unit.h"

static void add(struct trace *trace, uint32_t lane, struct label label, struct span span_us,
                uint32_t arg)
{
    struct slice slice = {span_us.from_ns * US_NS, span_us.to_ns * US_NS,
                          trace_add_label(trace, &label), arg};
    assert_true(trace_add_slice(trace, lane, slice));
}

static uint32_t engine_lane(struct trace *trace, const char *key, const char *name)
{
    uint32_t meter = board_meter(trace, key);
    return meter == NO_ID ? hardware_add_engine(trace, key, name) : trace->meters.items[meter].lane;
}

void scene_sample(struct trace *trace, enum counter counter, enum slice_kind kind, int64_t from_us,
                  int64_t to_us, uint32_t arg)
{
    add(trace, trace_lane(trace, LANE_METER, hardware_add_counter(trace, 0, counter)),
        (struct label){.kind = kind}, (struct span){from_us, to_us}, arg);
}

void scene_turn(struct trace *trace, enum slice_kind kind, const char *name, int64_t from_us,
                int64_t to_us, uint32_t arg)
{
    add(trace, engine_lane(trace, HARDWARE_RESIDENCY, "GPU residency"),
        (struct label){.kind = kind, .name = trace_add_text(trace, name), .event = arg},
        (struct span){from_us, to_us}, arg);
}

void scene_job(struct trace *trace, int64_t from_us, int64_t to_us)
{
    struct job_submitter submitter = {trace->processes.items[0].pid, trace->threads.items[0].tid,
                                      (from_us - 100) * US_NS};
    struct span span = {from_us * US_NS, to_us * US_NS};
    assert_true(trace_add_slice(trace, engine_lane(trace, "decoder" HARDWARE_JOBS, "Decoder"),
                                hardware_job(trace, span, "own", submitter)));
}

void scene_add_hardware(struct scene *scene, int first, int end)
{
    struct trace *trace = scene->trace;
    uint32_t own = (uint32_t)trace->processes.items[0].pid;
    for (int frame = first; frame < end; frame++) {
        int64_t at = frame * SCENE_FRAME_NS / US_NS;
        for (enum counter counter = 0; counter < COUNTERS; counter++) {
            scene_sample(trace, counter, SLICE_SAMPLE, at, at + 1000, 0);
            scene_sample(trace, counter, frame == 4 ? SLICE_SAMPLES_LOST : SLICE_SAMPLE, at + 1000,
                         at + 4000, 800);
            scene_sample(trace, counter, SLICE_SAMPLE, at + 4000, at + 10000, 0);
        }
        scene_turn(trace, SLICE_RESIDENT, "own", at, at + 2000, own);
        scene_turn(trace, SLICE_RESIDENT, scene->name, at + 2000, at + 3000, 77);
        scene_turn(trace, SLICE_RESIDENT, "own", at + 3000, at + 10000, own);
        scene_job(trace, at + 1000, at + 7000);
        if (frame != 4)
            continue;
        scene_turn(trace, SLICE_ENGINE_LOST, "", at - 500, at + 5000, 2);
        add(trace, engine_lane(trace, "decoder" HARDWARE_JOBS, "Decoder"),
            (struct label){.kind = SLICE_ENGINE_LOST}, (struct span){at, at + 9000}, 1);
    }
    scene_update(scene);
}
