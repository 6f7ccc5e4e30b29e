/* The hot path of a recorded range: one clock read and one short copy at each end. */
#include "capture/agent/core/ranges.h"

#include <string.h>

#include "capture/agent/core/writer.h"

enum {
    MAX_NAME_BYTES = 1000
};

static size_t measure(const char *text)
{
    return text ? strnlen(text, MAX_NAME_BYTES) : 0;
}

static char *append(char *at, const char *text, size_t length)
{
    if (length)
        memcpy(at, text, length);
    at[length] = '\0';
    return at + length + 1;
}

void ranges_write(enum wire_type type, uint32_t stack, uint64_t value,
                  const struct range_name *name)
{
    size_t lengths[] = {measure(name->name), measure(name->domain), measure(name->category)};
    struct writer *writer = writer_own();
    struct wire_range *record =
        writer_begin(writer, type,
                     offsetof(struct wire_range, texts) + lengths[0] + lengths[1] + lengths[2] + 3);
    if (!record)
        return;
    record->head.id = stack;
    record->value = value;
    record->kind = (uint8_t)name->kind;
    char *at = append(record->texts, name->name, lengths[0]);
    append(append(at, name->domain, lengths[1]), name->category, lengths[2]);
    record->head.time_ns = writer_now_ns();
    writer_end(writer);
}

static void write_head(enum wire_type type, uint32_t id)
{
    struct writer *writer = writer_own();
    struct wire_head *head = writer_begin(writer, type, sizeof *head);
    if (!head)
        return;
    head->id = id;
    head->time_ns = writer_now_ns();
    writer_end(writer);
}

void ranges_pop(uint32_t stack)
{
    write_head(WIRE_POP, stack);
}

void ranges_end(uint64_t id)
{
    struct writer *writer = writer_own();
    struct wire_value *record = writer_begin(writer, WIRE_END, sizeof *record);
    if (!record)
        return;
    record->head.id = 0;
    record->head.time_ns = writer_now_ns();
    record->value = id;
    writer_end(writer);
}

void ranges_element_push(enum wire_range_kind kind, const char *name, const char *factory)
{
    ranges_write(WIRE_PUSH, WIRE_ELEMENT_STACK, 0, &(struct range_name){kind, name, factory, NULL});
}

void ranges_element_pop(uint32_t cpu_us)
{
    write_head(WIRE_ELEMENT_POP, cpu_us);
}

void ranges_transit(const char *name, const char *factory, int64_t start_ns)
{
    ranges_write(WIRE_TRANSIT, 0, (uint64_t)start_ns,
                 &(struct range_name){WIRE_RANGE_ELEMENT, name, factory, NULL});
}
