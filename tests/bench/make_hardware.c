/* Writes a capture of a board on which no two samples in a row are equal: four counters at 10 kHz,
 * a turn on the GPU every millisecond, and for each frame a kernel and four jobs.
 *
 *   make_hardware OUT SECONDS */
#include <stdio.h>
#include <stdlib.h>

#include "model/formats/capture/store.h"
#include "model/trace/hardware.h"

#define SAMPLE_NS (100 * US_NS)
#define FRAME_NS (10 * MS_NS)

enum {
    PID = 1000,
    JOBS = 4
};

static void add(struct trace *trace, uint32_t lane, struct label label, struct slice slice)
{
    slice.label = trace_add_label(trace, &label);
    trace_add_slice(trace, lane, slice);
}

static struct label named(struct trace *trace, enum slice_kind kind, const char *name)
{
    return (struct label){.kind = kind, .name = trace_add_text(trace, name)};
}

static void add_frame(struct trace *trace, uint32_t engine, uint32_t frame)
{
    int64_t at_ns = frame * FRAME_NS;
    add(trace, trace_lane(trace, LANE_RANGES, 0), named(trace, SLICE_ELEMENT, "frames"),
        (struct slice){at_ns, at_ns + 9 * MS_NS, 0, 0});
    add(trace, trace_lane(trace, LANE_CALLS, 0), named(trace, SLICE_CALL, "cudaLaunchKernel"),
        (struct slice){at_ns, at_ns + 10 * US_NS, 0, frame + 1});
    add(trace, trace_lane(trace, LANE_STREAM, 0), named(trace, SLICE_KERNEL, "layer3"),
        (struct slice){at_ns + 20 * US_NS, at_ns + 8 * MS_NS, 0, frame + 1});
    for (int64_t from_ns = at_ns + MS_NS, i = 0; i < JOBS; i++, from_ns += 2 * MS_NS)
        trace_add_slice(trace, engine,
                        hardware_job(trace, (struct span){from_ns, from_ns + MS_NS}, "app",
                                     (struct job_submitter){PID, PID, from_ns - 50 * US_NS}));
    for (uint32_t i = 0; i < FRAME_NS / MS_NS; i++)
        add(trace, hardware_residency(trace), named(trace, SLICE_RESIDENT, i % 2 ? "rival" : "app"),
            (struct slice){at_ns + i * MS_NS, at_ns + (i + 1) * MS_NS, 0, PID + i % 2});
    for (enum counter counter = 0; counter < COUNTERS; counter++) {
        uint32_t lane = trace_lane(trace, LANE_METER, hardware_add_counter(trace, 0, counter));
        for (uint32_t i = 0; i < FRAME_NS / SAMPLE_NS; i++)
            add(trace, lane, (struct label){.kind = SLICE_SAMPLE},
                (struct slice){at_ns + i * SAMPLE_NS, at_ns + (i + 1) * SAMPLE_NS, 0, 500 + i});
    }
}

int main(int count, char **arguments)
{
    struct error error = {"usage: make_hardware OUT SECONDS"};
    struct trace *trace = count == 3 ? trace_open() : NULL;
    bool saved = false;
    if (trace) {
        uint32_t process = trace_add_process(trace, PID),
                 stream = trace_stream(trace, process, 1, 7);
        trace_thread(trace, process, PID);
        trace->streams.items[stream].gpu = trace_add_gpu(trace, 0);
        trace->window = (struct span){0, strtol(arguments[2], NULL, 10) * SECOND_NS};
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            trace->processes.items[process].covered[source] = trace->window;
        hardware_add_engine(trace, HARDWARE_RESIDENCY, "GPU residency");
        uint32_t engine = hardware_add_engine(trace, "decoder" HARDWARE_JOBS, "Decoder");
        for (uint32_t frame = 0; frame < trace->window.to_ns / FRAME_NS; frame++)
            add_frame(trace, engine, frame);
        saved = trace_commit(trace) && store_save(trace, SPAN_ALL, arguments[1], true, &error);
    }
    trace_close(trace);
    if (!saved)
        fprintf(stderr, "%s\n", error.text);
    return !saved;
}
