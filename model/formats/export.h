/* Writes a trace for other tools. */
#ifndef DSTOP_MODEL_FORMATS_EXPORT_H
#define DSTOP_MODEL_FORMATS_EXPORT_H

#include "model/base/error.h"
#include "model/trace/trace.h"

struct export_format;

/* By its name, or by how a path ends; NULL if there is none. */
const struct export_format *export_format_named(const char *name);
const struct export_format *export_format_of(const char *path);
/* What reads it: "ui.perfetto.dev". */
const char *export_format_audience(const struct export_format *format);
/* Whether dstop opens it again. */
bool export_format_loads(const struct export_format *format);
/* "-" is standard output. A failure leaves no file, and any old one as it was. */
bool export_trace(const struct trace *trace, const struct export_format *format, const char *path,
                  bool replace, struct error *error);

#endif
