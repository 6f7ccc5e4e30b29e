/* Parses a Chrome trace as a stream, and hands over each event as one flat record. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_RECORDS_H
#define DSTOP_MODEL_FORMATS_CHROME_RECORDS_H

#include "model/formats/import/reader.h"

enum record_kind {
    RECORD_NONE,
    RECORD_EVENT,
    RECORD_DEVICE,  /* an entry of deviceProperties */
    RECORD_CATALOG, /* a row of a dstop export: a table's NAME, then a TEXT or OWN numbers */
};

enum record_key {
    /* Kept as text, and the last two as numbers too. */
    KEY_PHASE,
    KEY_CATEGORY,
    KEY_NAME,
    KEY_TEXT,    /* the name among the arguments */
    KEY_DETAILS, /* XLA's words on a kernel, copy or allocation */
    KEY_ID,
    KEY_TID,
    /* In nanoseconds. */
    KEY_TIME,
    KEY_DURATION,

    KEY_PID,
    KEY_DEVICE,
    KEY_CONTEXT,
    KEY_STREAM,
    KEY_CORRELATION,
    KEY_BYTES,
    KEY_REGISTERS,
    KEY_SHARED,
    KEY_GRAPH,
    KEY_WAITED_STREAM,
    KEY_WAITED_EVENT,
    KEY_WAITED_RECORD,
    KEY_STEP,
    KEY_SM_COUNT,
    KEY_SM_THREADS,
    KEY_SM_REGISTERS,
    KEY_SM_SHARED,
    /* Lists, which take the places up to the next key. */
    KEY_GRID,
    KEY_BLOCK = KEY_GRID + 3,
    KEY_OWN = KEY_BLOCK + 3, /* what dstop's export adds */
    KEY_COUNT = KEY_OWN + 24,
    TEXT_KEYS = KEY_TID + 1
};

struct record {
    enum record_kind kind;
    const char *texts[TEXT_KEYS]; /* "" when absent */
    int64_t numbers[KEY_COUNT];   /* 0 when absent */
    uint16_t flags;               /* enum label_flag; only translators set them */
    uint64_t present;             /* bits: which numbers were given */
};

static inline bool record_has(const struct record *record, enum record_key key)
{
    return record->present >> key & 1;
}

static inline void record_set(struct record *record, enum record_key key, int64_t number)
{
    record->numbers[key] = number;
    record->present |= UINT64_C(1) << key;
}

struct records;

/* Adds notes about a rough file to the ingest's trace, and sets its progress. `take` gets what it
 * is lent only for the call. NULL when memory runs out. */
struct records *records_open(struct ingest *ingest, struct reader_file file,
                             void (*take)(void *context, const struct record *record),
                             void *context);
void records_close(struct records *records);
enum reader_state records_step(struct records *records, struct error *error);
/* After the end: adds the notes, and says whether the file was cut off. */
bool records_finish(struct records *records);
/* The wall clock at time 0, if the file gave it; else 0. */
int64_t records_base_ns(const struct records *records);

#endif
