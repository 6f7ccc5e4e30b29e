/* Texts are copied, and cut where they are long. */
#include "capture/agent/core/link_record.h"

#include "capture/agent/core/ranges.h"

enum {
    TEXT_BYTES = 200
};

void link_record_write(const struct wire_buffer *fixed, const char *const *texts)
{
    static const char *const no_texts[WIRE_LINK_TEXTS];
    size_t lengths[WIRE_LINK_TEXTS], size_bytes = sizeof *fixed;
    texts = texts ? texts : no_texts;
    for (size_t i = 0; i < WIRE_LINK_TEXTS; i++) {
        lengths[i] = texts[i] ? strnlen(texts[i], TEXT_BYTES) : 0;
        size_bytes += lengths[i] + 1;
    }
    struct writer *writer = writer_own();
    struct wire_buffer *record = writer_begin(writer, WIRE_BUFFER, size_bytes);
    if (!record)
        return;
    struct wire_head head = {WIRE_BUFFER, record->head.size_bytes, fixed->head.id, timing_now_ns()};
    memcpy(record, fixed, sizeof *fixed);
    record->head = head;
    char *at = record->texts;
    for (size_t i = 0; i < WIRE_LINK_TEXTS; i++)
        at = ranges_append(at, texts[i], lengths[i]);
    writer_end(writer);
}
