/* The records of ranges that are not on NVTX's hot path. */
#include "capture/agent/core/ranges.h"

void ranges_end(uint64_t id)
{
    struct writer *writer = writer_own();
    struct wire_value *record = writer_begin(writer, WIRE_END, sizeof *record);
    if (!record)
        return;
    record->head.id = 0;
    record->head.time_ns = timing_now_ns();
    record->value = id;
    writer_end(writer);
}

static void write_element(enum wire_type type, uint32_t id, uint64_t value, struct range_name name)
{
    struct range_texts texts = ranges_measure(&name);
    ranges_write(writer_own(), type, id, value, &texts);
}

void ranges_element_push(enum wire_range_kind kind, const char *name, const char *factory)
{
    write_element(WIRE_PUSH, WIRE_ELEMENT_STACK, 0, (struct range_name){kind, name, factory, NULL});
}

void ranges_element_pop(uint32_t cpu_us)
{
    ranges_write_head(writer_own(), WIRE_ELEMENT_POP, cpu_us);
}

void ranges_transit(const char *name, const char *factory, int64_t start_ns)
{
    write_element(WIRE_TRANSIT, 0, (uint64_t)start_ns,
                  (struct range_name){WIRE_RANGE_ELEMENT, name, factory, NULL});
}
