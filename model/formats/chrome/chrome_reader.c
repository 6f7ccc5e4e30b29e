/* Reads Chrome trace JSON. dstop's own export begins with the capture's tables, and each of its
 * events names its lane and label there, so it reads back without loss. Any other is read
 * as PyTorch's, once its pairs are joined and its dialect is translated. */
#include <stdlib.h>
#include <string.h>

#include "model/formats/capture/catalog.h"
#include "model/formats/chrome/kineto.h"
#include "model/formats/chrome/onnx_runtime.h"
#include "model/formats/chrome/pairing.h"
#include "model/formats/chrome/xla.h"
#include "model/formats/import/process_table.h"

struct chrome {
    struct ingest *ingest;
    struct reader_file file;
    struct records *records;
    struct kineto *kineto;
    struct pairing *pairing;
    struct xla *xla;
    struct catalog catalog;
    bool foreign;      /* a record has gone to `kineto` */
    bool exported;     /* one has gone to `catalog` */
    bool inconsistent; /* and could not be right */
    bool newer;
};

static bool take_row(struct chrome *chrome, const struct record *record)
{
    const char *table = record->texts[KEY_NAME];
    const int64_t *values = record->numbers + KEY_OWN;
    if (strcmp(table, "raw_slice") == 0)
        return catalog_add_slices(&chrome->catalog, values, 1);
    if (strcmp(table, "format") == 0)
        chrome->newer = values[0] > SCHEMA_FORMAT;
    if (chrome->ingest->pass > 0)
        return true;
    if (strcmp(table, "raw_text") == 0)
        return catalog_add_text(&chrome->catalog, record->texts[KEY_TEXT]);
    for (enum schema_table_id id = 0; id < TABLE_COUNT; id++)
        if (strcmp(table, schema_tables[id].name) == 0)
            return catalog_add_row(&chrome->catalog, id, values);
    return true;
}

static void take_whole(void *context, const struct record *record)
{
    struct chrome *chrome = context;
    struct record own = *record;
    onnx_runtime_translate(chrome->ingest->trace, &own);
    if (xla_translate(chrome->xla, &own))
        kineto_take(chrome->kineto, &own);
}

static void take(void *context, const struct record *record)
{
    struct chrome *chrome = context;
    const int64_t *numbers = record->numbers;
    if (record->kind == RECORD_CATALOG) {
        chrome->exported = !chrome->foreign;
        chrome->inconsistent |= chrome->exported && !take_row(chrome, record);
    } else if (!chrome->exported) {
        chrome->foreign = true;
        pairing_take(chrome->pairing, record);
    } else if (record_has(record, KEY_OWN)) {
        const int64_t row[] = {numbers[KEY_OWN], numbers[KEY_TIME], numbers[KEY_DURATION],
                               numbers[KEY_OWN + 1], numbers[KEY_OWN + 2]};
        if (!catalog_add_slices(&chrome->catalog, row, 1))
            chrome->ingest->refused += chrome->ingest->pass == 0;
    }
}

static void close_trace(void *state)
{
    struct chrome *chrome = state;
    records_close(chrome->records);
    pairing_close(chrome->pairing);
    xla_close(chrome->xla);
    kineto_close(chrome->kineto);
    catalog_release(&chrome->catalog);
    free(chrome);
}

static void *open_trace(struct ingest *ingest, struct reader_file file, struct error *error)
{
    struct chrome *chrome = calloc(1, sizeof *chrome);
    if (!chrome || !(chrome->kineto = kineto_open(ingest)) || !(chrome->xla = xla_open(ingest)) ||
        !(chrome->pairing = pairing_open(ingest, take_whole, chrome))) {
        if (chrome)
            close_trace(chrome);
        error_set(error, "out of memory");
        return NULL;
    }
    chrome->ingest = chrome->catalog.ingest = ingest;
    chrome->file = file;
    return chrome;
}

static bool begin_pass(void *state, struct error *error)
{
    struct chrome *chrome = state;
    records_close(chrome->records);
    chrome->records = records_open(chrome->ingest, chrome->file, take, chrome);
    return chrome->records || error_set(error, "out of memory");
}

static enum reader_state step(void *state, struct error *error)
{
    struct chrome *chrome = state;
    enum reader_state result = records_step(chrome->records, error);
    if ((chrome->newer || chrome->inconsistent) && !chrome->ingest->trace->failed) {
        error_set(error, "%s %s", chrome->ingest->path,
                  chrome->newer ? "was exported in a newer format. Open it with a newer dstop"
                                : "is damaged: its \"dstop\" tables do not agree. Export it again");
        return READER_FAILED;
    }
    if (result == READER_END) {
        pairing_end_pass(chrome->pairing);
        kineto_end_pass(chrome->kineto);
    }
    return result;
}

static void finish(void *state)
{
    struct chrome *chrome = state;
    if (chrome->exported)
        catalog_finish(&chrome->catalog);
    else
        kineto_finish(chrome->kineto, records_base_ns(chrome->records));
    bool capped = xla_finish(chrome->xla);
    if (records_finish(chrome->records) || capped)
        process_table_cut_coverage(chrome->ingest->trace);
}

static bool accepts(const struct file_head *head)
{
    const char *text = head->bytes;
    text += strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    size_t blank = strspn(text, " \t\r\n");
    return text[blank] == '{' || text[blank] == '[' || blank > HEAD_BYTES / 2;
}

/* PyTorch may write much about its devices and ranks before the first event. */
static bool suspects(const struct file_head *head)
{
    static const char *const keys[] = {"\"traceEvents\"", "\"deviceProperties\"", "\"dstop\":["};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strstr(head->bytes, keys[i]))
            return true;
    return strstr(head->bytes, "\"ph\"") && strstr(head->bytes, "\"pid\"");
}

const struct reader chrome_reader = {
    .accepts = accepts,
    .suspects = suspects,
    .unpacks = true,
    .open = open_trace,
    .begin_pass = begin_pass,
    .step = step,
    .finish = finish,
    .close = close_trace,
};
