/* Makes the tables from their rows. */
#include "model/trace/kinds.h"

const struct source_descriptor source_descriptors[SOURCE_COUNT] = {
#define SOURCE(id, number, ...) [id] = {__VA_ARGS__},
#include "model/trace/kinds.def"
};

const struct lane_descriptor lane_descriptors[LANE_KINDS] = {
#define LANE(id, number, ...) [id] = {__VA_ARGS__},
#include "model/trace/kinds.def"
};

const struct slice_descriptor slice_descriptors[SLICE_KINDS] = {
#define SLICE(id, number, ...) [id] = {__VA_ARGS__},
#include "model/trace/kinds.def"
};

const struct origin_descriptor origin_descriptors[ORIGIN_COUNT] = {
#define ORIGIN(id, number, ...) [id] = {__VA_ARGS__},
#include "model/trace/kinds.def"
};

const enum source source_order[SOURCE_COUNT] = {
#define SOURCE(id, ...) id,
#include "model/trace/kinds.def"
};

const enum lane_kind lane_order[LANE_KINDS] = {
#define LANE(id, ...) id,
#include "model/trace/kinds.def"
};

uint32_t kinds_sources_with(unsigned traits)
{
    uint32_t bits = 0;
    for (unsigned id = 0; id < SOURCE_COUNT; id++)
        bits |= source_descriptors[id].traits & traits ? 1U << id : 0;
    return bits;
}

uint32_t kinds_lanes_with(unsigned traits)
{
    uint32_t bits = 0;
    for (unsigned id = 0; id < LANE_KINDS; id++)
        bits |= lane_descriptors[id].traits & traits ? 1U << id : 0;
    return bits;
}
