/* Only a stream's few busiest models get rows. */
#include "tui/viewer/state/model_bars.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_IN_A_STREAM = 4
};

size_t model_bars_sharing(const struct analysis *analysis, uint32_t stream)
{
    size_t count = 0;
    for (size_t g = 0; g < analysis->gpus.count; g++) {
        for (size_t m = 0; m < analysis->gpus.items[g].models.count; m++) {
            const struct model *model = &analysis->gpus.items[g].models.items[m];
            count += model->streams.count > 0 && model->streams.items[0] == stream;
        }
    }
    return count;
}

void model_bars_release(model_bars *bars)
{
    for (size_t i = 0; i < bars->count; i++)
        free(bars->items[i].frames.items);
    free(bars->items);
    *bars = (model_bars){0};
}

static bool add_row(model_bars *bars, const struct model *model)
{
    struct model_bar_row row = {.stream = model->streams.items[0]};
    size_t earlier = 0;
    for (size_t i = 0; i < bars->count; i++)
        earlier += bars->items[i].stream == row.stream;
    if (earlier >= MOST_IN_A_STREAM)
        return true;
    if (!ARRAY_RESERVE(*bars, bars->count + 1) ||
        !ARRAY_RESERVE(row.frames, model->each_frame.count))
        return false;
    snprintf(row.name, sizeof row.name, "%s", model->name);
    for (; row.frames.count < model->each_frame.count; row.frames.count++)
        row.frames.items[row.frames.count] = model->each_frame.items[row.frames.count];
    bars->items[bars->count++] = row;
    return true;
}

/* Ranges tell models apart only while their work does not interleave. */
static bool needs_row(const struct gpu_result *gpu, const struct model *model,
                      const struct projection *projection)
{
    if (model->each_frame.count == 0 || model->streams.count == 0)
        return false;
    uint32_t stream = model->streams.items[0];
    for (const struct model *other = gpu->models.items;
         other < gpu->models.items + gpu->models.count; other++)
        if (other != model && other->each_frame.count > 0 && other->streams.count > 0 &&
            other->streams.items[0] == stream &&
            (projection_of_stream(projection, stream)->depths == 0 ||
             other->each_frame.items[0].thread != model->each_frame.items[0].thread))
            return true;
    return false;
}

bool model_bars_take(model_bars *bars, const struct analysis *analysis,
                     const struct projection *projection)
{
    model_bars_release(bars);
    for (size_t g = 0; g < analysis->gpus.count; g++) {
        for (size_t m = 0; m < analysis->gpus.items[g].models.count; m++) {
            const struct model *model = &analysis->gpus.items[g].models.items[m];
            if (needs_row(&analysis->gpus.items[g], model, projection) && !add_row(bars, model))
                return false;
        }
    }
    return true;
}
