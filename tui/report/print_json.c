/* Writes beside stdio, so nothing else may go to standard output. */
#include "tui/report/print_json.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool print_json(void (*write)(struct json *json, const void *context), const void *context,
                struct error *error)
{
    struct sink *sink = sink_open(STDOUT_FILENO, false);
    if (!sink)
        return error_set(error, "cannot write to standard output: %s", strerror(errno));
    struct json *json = json_open(sink, JSON_INDENTED);
    bool opened = json != NULL;
    if (opened) {
        json_begin(json, NULL, '{');
        write(json, context);
        json_end(json, '}');
    }
    json_close(json);
    int failure = sink_close(sink);
    return failure ? error_set(error, "cannot write to standard output: %s", strerror(failure))
                   : opened || error_set(error, "out of memory");
}
