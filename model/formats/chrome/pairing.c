/* An end belongs to the latest begin of its thread, or of its id. */
#include "model/formats/chrome/pairing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPEN = 4096
};

struct pairing {
    struct ingest *ingest;
    void (*take)(void *context, const struct record *record);
    void *context;
    ARRAY(struct record) open; /* their texts are the trace's */
    uint64_t unbegun;
};

struct pairing *pairing_open(struct ingest *ingest,
                             void (*take)(void *context, const struct record *record),
                             void *context)
{
    struct pairing *pairing = calloc(1, sizeof *pairing);
    if (pairing)
        *pairing = (struct pairing){.ingest = ingest, .take = take, .context = context};
    return pairing;
}

void pairing_close(struct pairing *pairing)
{
    if (pairing)
        free(pairing->open.items);
    free(pairing);
}

static void begin(struct pairing *pairing, struct record record)
{
    struct trace *trace = pairing->ingest->trace;
    if (pairing->open.count == MOST_OPEN) {
        pairing->ingest->refused += pairing->ingest->pass == 0;
        return;
    }
    for (size_t i = 0; i < TEXT_KEYS; i++)
        record.texts[i] = trace_text(trace, trace_add_text(trace, record.texts[i]));
    trace->failed |= !ARRAY_PUSH(pairing->open, record);
}

static bool same(const struct record *a, const struct record *b, enum record_key key)
{
    return a->numbers[key] == b->numbers[key] &&
           (key >= TEXT_KEYS || strcmp(a->texts[key], b->texts[key]) == 0);
}

static bool ends(const struct record *last, const struct record *first)
{
    if (last->texts[KEY_PHASE][0] == 'E')
        return first->texts[KEY_PHASE][0] == 'B' && same(first, last, KEY_TID) &&
               same(first, last, KEY_PID);
    return first->texts[KEY_PHASE][0] == 'b' && same(first, last, KEY_ID) &&
           same(first, last, KEY_CATEGORY) && same(first, last, KEY_NAME);
}

static void give(struct pairing *pairing, struct record *record, int64_t end_ns)
{
    int64_t length_ns;
    if (!__builtin_sub_overflow(end_ns, record->numbers[KEY_TIME], &length_ns))
        record_set(record, KEY_DURATION, length_ns);
    pairing->take(pairing->context, record);
}

static void end(struct pairing *pairing, const struct record *last)
{
    struct record *open = pairing->open.items;
    size_t after = pairing->open.count;
    while (after > 0 && !ends(last, &open[after - 1]))
        after--;
    if (after == 0) {
        pairing->unbegun++;
        return;
    }
    give(pairing, &open[after - 1], last->numbers[KEY_TIME]);
    memmove(&open[after - 1], &open[after], (pairing->open.count-- - after) * sizeof *open);
}

void pairing_take(struct pairing *pairing, const struct record *record)
{
    const char *phase = record->texts[KEY_PHASE];
    if (!phase[0] || phase[1] || !strchr("BbEe", phase[0]))
        pairing->take(pairing->context, record);
    else if (phase[0] == 'B' || phase[0] == 'b')
        begin(pairing, *record);
    else
        end(pairing, record);
}

void pairing_end_pass(struct pairing *pairing)
{
    struct ingest *ingest = pairing->ingest;
    for (size_t i = pairing->open.count; i-- > 0;) {
        struct record *record = &pairing->open.items[i];
        record->flags = LABEL_CUT_END;
        give(pairing, record, max_ns(ingest->extent.to_ns, record->numbers[KEY_TIME]));
    }
    if (pairing->unbegun)
        trace_add_note(
            ingest->trace, NOTE_WARNING, "unpaired-events", NO_ID,
            "ranges left out because the file has their end and not their start: %" PRIu64,
            pairing->unbegun);
    pairing->open.count = pairing->unbegun = 0;
}
