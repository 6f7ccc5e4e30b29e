/* One allowance for the whole process bounds both the pool's traffic and dstop's work. */
#include "capture/agent/sites/site_parts.h"

enum {
    PART_BYTES = 4000,
    /* 2 MB/s, and 8 MB at once. */
    BYTE_NS = 500,
    ADVANCE_MS = 4000,
    /* What a message costs dstop beyond its bytes. */
    UNWINDING_BYTES = 4096,
    MESSAGE_BYTES = 128,
};

static _Atomic int64_t paid_until_ns;

static bool afford(size_t size_bytes)
{
    int64_t now_ns = timing_now_ns(), until_ns = paid_until_ns;
    do {
        if (until_ns - now_ns > ADVANCE_MS * TIMING_MS_NS)
            return false;
    } while (!atomic_compare_exchange_weak(&paid_until_ns, &until_ns,
                                           (until_ns > now_ns ? until_ns : now_ns) +
                                               (int64_t)size_bytes * BYTE_NS));
    return true;
}

/* Not memcpy, which a sanitizer in the target would check against its stack's red zones. */
static void copy(unsigned char *to, const unsigned char *from, size_t size_bytes)
{
    size_t at = 0;
    for (uint64_t word; (uintptr_t)from % 8 == 0 && at + 8 <= size_bytes; at += 8) {
        word = *(const volatile uint64_t *)(from + at);
        __builtin_memcpy(to + at, &word, sizeof word);
    }
    for (; at < size_bytes; at++)
        to[at] = ((const volatile unsigned char *)from)[at];
}

bool site_parts_send(struct writer *writer, enum wire_message kind, uint64_t key,
                     const struct site_piece *pieces, size_t count)
{
    size_t total_bytes = 0, sent_bytes = 0;
    for (size_t i = 0; i < count; i++)
        total_bytes += pieces[i].size_bytes;
    if (total_bytes > WIRE_MESSAGE_BYTES || !writer_has_room(writer) ||
        !afford(total_bytes + (kind == WIRE_NATIVE_STACK ? UNWINDING_BYTES : MESSAGE_BYTES)))
        return false;
    for (const struct site_piece *piece = pieces; piece < pieces + count; piece++) {
        for (size_t at = 0, size_bytes; at < piece->size_bytes; at += size_bytes) {
            size_bytes = piece->size_bytes - at < PART_BYTES ? piece->size_bytes - at : PART_BYTES;
            struct wire_part *part = writer_begin(writer, WIRE_PART, sizeof *part + size_bytes);
            if (!part)
                return false;
            part->head.id = kind;
            part->head.time_ns = timing_now_ns();
            part->key = key;
            part->offset = (uint32_t)sent_bytes;
            part->size_bytes = (uint32_t)size_bytes;
            part->total_bytes = (uint32_t)total_bytes;
            copy(part->bytes, (const unsigned char *)piece->bytes + at, size_bytes);
            writer_end(writer);
            sent_bytes += size_bytes;
        }
    }
    return true;
}
