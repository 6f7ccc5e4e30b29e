/* A buffer is known again by its address and timestamp, or, when the element made a new one as a
 * decoder does, by its timestamp alone. Nothing is attached to it. The table is fixed and a later
 * entry may replace an earlier one, which only loses a sample. */
#include "capture/agent/gstreamer/transit.h"

#include "capture/agent/core/ranges.h"
#include "capture/agent/core/writer.h"

enum {
    SLOTS = 8192,
    HANDER_WORDS = 64,
    /* An entry is one word: a tag, and the time in units of 256 ns, which wraps after 78 hours. */
    TIME_BITS = 40,
    TIME_SHIFT = 8,
    /* A full queue holds hundreds of buffers. This many at once show its latency as well. */
    IN_FLIGHT = 3
};

#define TIME_MASK ((UINT64_C(1) << TIME_BITS) - 1)

static _Atomic uint64_t entries[SLOTS];
/* A bit for each element that was seen to push from its own thread. A stale one does no harm. */
static _Atomic uint64_t handers[HANDER_WORDS];
static _Thread_local int64_t written_to_ns[IN_FLIGHT];

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

static _Atomic uint64_t *hander_word(const void *element, uint64_t *bit)
{
    uint64_t hash = mix(0, (uintptr_t)element) >> 32;
    *bit = UINT64_C(1) << hash % 64;
    return &handers[hash / 64 % HANDER_WORDS];
}

static uint64_t key_of(const void *element, uint64_t pts, const void *address)
{
    return mix(mix(mix(writer_epoch(), (uintptr_t)element), pts), (uintptr_t)address);
}

static _Atomic uint64_t *entry_of(uint64_t key)
{
    return &entries[(key >> 20) % SLOTS];
}

static void put(uint64_t key, int64_t now_ns)
{
    uint64_t entry = (key & ~TIME_MASK) | ((uint64_t)now_ns >> TIME_SHIFT & TIME_MASK);
    atomic_store_explicit(entry_of(key), entry, memory_order_relaxed);
}

/* When the buffer went in, or 0. */
static int64_t take(uint64_t key, int64_t now_ns)
{
    uint64_t entry = atomic_load_explicit(entry_of(key), memory_order_relaxed);
    if (entry == 0 || (entry ^ key) & ~TIME_MASK ||
        !atomic_compare_exchange_strong(entry_of(key), &entry, 0))
        return 0;
    uint64_t ago = (((uint64_t)now_ns >> TIME_SHIFT) - entry) & TIME_MASK;
    return ago > TIME_MASK / 2 ? 0 : now_ns - (int64_t)(ago << TIME_SHIFT);
}

void gstreamer_transit_in(const void *element, const struct abi_buffer *buffer)
{
    uint64_t bit;
    _Atomic uint64_t *word = hander_word(element, &bit);
    if (!(atomic_load_explicit(word, memory_order_relaxed) & bit))
        return;
    int64_t now_ns = timing_now_ns();
    put(key_of(element, buffer->pts, buffer), now_ns);
    if (buffer->pts != ABI_NO_TIME)
        put(key_of(element, buffer->pts, NULL), now_ns);
}

void gstreamer_transit_out(const void *element, const struct abi_buffer *buffer,
                           struct gstreamer_names names)
{
    uint64_t bit;
    _Atomic uint64_t *word = hander_word(element, &bit);
    if (!(atomic_load_explicit(word, memory_order_relaxed) & bit))
        atomic_fetch_or(word, bit);
    int64_t now_ns = timing_now_ns();
    int64_t in_ns = take(key_of(element, buffer->pts, buffer), now_ns);
    int64_t by_time_ns = take(key_of(element, buffer->pts, NULL), now_ns);
    in_ns = in_ns ? in_ns : by_time_ns;
    for (size_t i = 0; in_ns > 0 && i < IN_FLIGHT; i++) {
        if (written_to_ns[i] <= in_ns) {
            ranges_transit(names.name, names.factory, in_ns);
            written_to_ns[i] = timing_now_ns();
            return;
        }
    }
}
