/* Writes the calling thread's ranges. The caller has checked gate_on. Texts are copied, may be
 * NULL, and are cut at 1,000 bytes. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_RANGES_H
#define DSTOP_CAPTURE_AGENT_CORE_RANGES_H

#include "capture/agent/core/writer.h"

enum {
    RANGES_MAX_TEXT_BYTES = 1000
};

struct range_name {
    enum wire_range_kind kind;
    const char *name, *domain, *category;
};

/* A name's three texts, measured. */
struct range_texts {
    const struct range_name *name;
    size_t lengths[3], size_bytes;
};

static inline struct range_texts ranges_measure(const struct range_name *name)
{
    size_t lengths[] = {name->name ? strnlen(name->name, RANGES_MAX_TEXT_BYTES) : 0,
                        name->domain ? strnlen(name->domain, RANGES_MAX_TEXT_BYTES) : 0,
                        name->category ? strnlen(name->category, RANGES_MAX_TEXT_BYTES) : 0};
    return (struct range_texts){
        name, {lengths[0], lengths[1], lengths[2]}, lengths[0] + lengths[1] + lengths[2] + 3};
}

static inline char *ranges_append(char *at, const char *text, size_t length)
{
    if (length)
        memcpy(at, text, length);
    at[length] = '\0';
    return at + length + 1;
}

static inline void ranges_copy(char *at, const struct range_texts *texts)
{
    at = ranges_append(at, texts->name->name, texts->lengths[0]);
    at = ranges_append(at, texts->name->domain, texts->lengths[1]);
    ranges_append(at, texts->name->category, texts->lengths[2]);
}

/* The hot path of a recorded range: one clock read and one short copy at each end. */
static inline void ranges_write(struct writer *writer, enum wire_type type, uint32_t id,
                                uint64_t value, const struct range_texts *texts)
{
    struct wire_range *record =
        writer_begin(writer, type, offsetof(struct wire_range, texts) + texts->size_bytes);
    if (!record)
        return;
    record->head.id = id;
    record->value = value;
    record->kind = (uint8_t)texts->name->kind;
    ranges_copy(record->texts, texts);
    record->head.time_ns = timing_now_ns();
    writer_end(writer);
}

static inline void ranges_write_head(struct writer *writer, enum wire_type type, uint32_t id)
{
    struct wire_head *head = writer_begin(writer, type, sizeof *head);
    if (!head)
        return;
    head->id = id;
    head->time_ns = timing_now_ns();
    writer_end(writer);
}

void ranges_end(uint64_t id);

/* `kind` is WIRE_RANGE_ELEMENT, WIRE_RANGE_ELEMENT_WAIT or WIRE_RANGE_PROBE. These nest. */
void ranges_element_push(enum wire_range_kind kind, const char *name, const char *factory);
/* `cpu_us` is the thread's CPU time since the push. Skip it if writer_epoch has changed since. */
void ranges_element_pop(uint32_t cpu_us);
/* A buffer that went into the element at `start_ns`, by timing_now_ns, is coming out now. */
void ranges_transit(const char *name, const char *factory, int64_t start_ns);

#endif
