/* The table of formats. */
#include "model/formats/export.h"

#include <string.h>
#include <strings.h>

#include "model/formats/capture/store.h"
#include "model/formats/chrome/perfetto.h"
#include "model/formats/csv/csv.h"
#include "model/formats/folded/folded.h"
#include "model/io/output.h"

struct export_format {
    const char *name;
    bool (*write)(const struct trace *trace, struct sink *sink); /* NULL for a capture */
    bool packed;
    bool loads;
    const char *audience;
    bool (*check)(const struct trace *trace, struct error *error); /* NULL if any trace will do */
};

static const struct export_format formats[] = {
    {"json", perfetto_write, false, true, "ui.perfetto.dev", NULL},
    {"json.gz", perfetto_write, true, true, "ui.perfetto.dev", NULL},
    {"csv", csv_write, false, false, "a spreadsheet or pandas", NULL},
    {"folded", folded_write, false, false, "flamegraph.pl or speedscope", folded_check},
    {"db", NULL, false, true, "dstop or sqlite3", NULL},
};

const struct export_format *export_format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

const struct export_format *export_format_of(const char *path)
{
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.'))
        if (export_format_named(dot + 1))
            return export_format_named(dot + 1);
    return NULL;
}

const char *export_format_audience(const struct export_format *format)
{
    return format->audience;
}

bool export_format_loads(const struct export_format *format)
{
    return format->loads;
}

bool export_trace(const struct trace *trace, const struct export_format *format, const char *path,
                  bool replace, struct error *error)
{
    if (format->check && !format->check(trace, error))
        return false;
    if (!format->write)
        return store_save(trace, SPAN_ALL, path, replace, error);
    unsigned flags = (replace ? OUTPUT_REPLACE : 0U) | (format->packed ? OUTPUT_BINARY : 0U);
    struct output *output = output_open(path, flags, error);
    if (!output)
        return false;
    struct sink *sink = sink_open(output_fd(output), format->packed);
    bool written = sink && format->write(trace, sink);
    int failure = sink ? sink_close(sink) : 0;
    bool ok = failure    ? output_fail(output, strerror(failure), error)
              : !written ? error_set(error, "out of memory")
                         : output_finish(output, error);
    output_close(output);
    return ok;
}
