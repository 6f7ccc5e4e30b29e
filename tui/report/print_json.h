/* JSON on standard output. */
#ifndef DSTOP_TUI_REPORT_PRINT_JSON_H
#define DSTOP_TUI_REPORT_PRINT_JSON_H

#include "model/base/error.h"
#include "model/io/json.h"

/* `write` gives the fields of the one object. */
bool print_json(void (*write)(struct json *json, const void *context), const void *context,
                struct error *error);

#endif
