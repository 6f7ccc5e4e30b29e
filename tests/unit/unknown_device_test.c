/* Causes where nothing is known of the GPU or of the kinds of streams. */
#include "tests/unit/hardware_fixture.h"

static bool has_cause(const struct analysis *analysis, enum cause_id id)
{
    for (size_t g = 0; g < analysis->gpus.count; g++)
        for (size_t i = 0; i < analysis->gpus.items[g].causes.count; i++)
            if (analysis->gpus.items[g].causes.items[i].id == id)
                return true;
    return false;
}

/* As after a late attach on JetPack 5. The simulator numbers its streams in either order. */
TEST(causes_hold_without_device_and_stream_records)
{
    const struct shape *shape;
    for (size_t i = 0; (shape = shapes_at(i)) != NULL; i++) {
        if (!unit_tries_case())
            continue;
        struct trace *trace = shapes_play(shape, i + 1, 0);
        bool had_default = false;
        for (struct stream *stream = trace->streams.items;
             stream < trace->streams.items + trace->streams.count; stream++) {
            had_default |= stream->kind == STREAM_DEFAULT && stream->lane != NO_ID;
            stream->number = stream->kind == STREAM_DEFAULT ? 7 : stream->number;
            stream->kind = STREAM_UNKNOWN;
        }
        trace->gpus.items[0] = (struct gpu){0};
        trace_add_meter(trace, "power.mode");
        /* At the start, the simulator does not keep the order of two threads' launches. */
        trace->window.from_ns += span_length_ns(trace->window) / 4;
        struct analysis *analysis = analyse(trace);
        if (!had_default && has_cause(analysis, CAUSE_DEFAULT_STREAM))
            fail_msg("%s has a fence", shape->name);
        if ((shape->cause == CAUSE_GPU_FULL || shape->cause == CAUSE_DEFAULT_STREAM) &&
            !has_cause(analysis, shape->cause))
            fail_msg("%s lost its cause", shape->name);
        finish(analysis, trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(causes_hold_without_device_and_stream_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
