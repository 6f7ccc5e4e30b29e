/* What the two files of shapes are built from. */
#ifndef DSTOP_TESTS_SUPPORT_SHAPES_PARTS_H
#define DSTOP_TESTS_SUPPORT_SHAPES_PARTS_H

#include <string.h>

#include "tests/support/shapes.h"

#define STREAM_SYNC "cudaStreamSynchronize"
#define DEVICE_SYNC "cudaDeviceSynchronize"
#define FRAME_NS (SECOND_NS / 30)

enum {
    EVENTS = SIM_NO_RECORDS | SIM_NO_FACTS,
    NAMES = SIM_NO_RANGES,
    ALL = NAMES | EVENTS | SIM_NO_CALLS,
};

/* clang-format off */
#define SHAPE(frame, verdict, cause, models, may_omit) \
    {#frame, frame, VERDICT_##verdict, cause, models, may_omit}
/* clang-format on */

static const char *const names[] = {"detector", "classifier", "segmenter"};

/* Those of shapes_pipelines.c; NULL past the last. */
const struct shape *shapes_pipeline(size_t index);

static inline void launch(struct cast *c, int thread, uint32_t stream, int count)
{
    sim_launch(c->sim, c->threads[thread], stream, count, c->kernel_us, SIM_SMALL_GRID);
}

/* Four kernels in a range of the model's name, and then the wait, if there is one. */
static inline void model(struct cast *c, int index, int thread, uint32_t stream, const char *wait)
{
    sim_push(c->sim, c->threads[thread], names[index], -1);
    launch(c, thread, stream, 4);
    if (wait)
        sim_wait(c->sim, c->threads[thread], wait, strcmp(wait, STREAM_SYNC) == 0 ? stream : NO_ID);
    sim_pop(c->sim, c->threads[thread]);
}

static inline void await_camera(struct cast *c, int thread)
{
    sim_sleep_until(c->sim, c->threads[thread], c->frame * FRAME_NS);
}

/* From the first frame on, the thread and the stream of that index belong to a new process. */
static inline void move_to_own_process(struct cast *c, int index)
{
    if (c->frame > 0)
        return;
    uint32_t other = sim_process(c->sim, c->sim->trace->processes.items[c->process].flags);
    c->threads[index] = sim_thread(c->sim, other);
    c->streams[index] = sim_stream(c->sim, other, STREAM_DEFAULT);
}

#endif
