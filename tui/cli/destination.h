/* Where dstop record writes. A name such as x.json gets what it says. The recording then goes into
 * a capture beside it, which is removed only once the export is whole. */
#ifndef DSTOP_TUI_CLI_DESTINATION_H
#define DSTOP_TUI_CLI_DESTINATION_H

#include <limits.h>

#include "model/formats/export.h"
#include "tui/cli/command.h"

struct destination {
    const char *path;
    const struct export_format *format; /* NULL for a capture */
    bool replace;
    char capture[PATH_MAX + 32]; /* empty until destination_name_capture */
};

/* Finds out whether it could be written. It leaves nothing behind. */
enum status destination_choose(struct destination *destination, const struct options *options,
                               struct error *error);
/* The capture to create now. It has a number at its end if a file has taken its name. */
const char *destination_name_capture(struct destination *destination);
/* Once the capture is whole: ends a line on standard error with what comes next. */
void destination_tell(const struct destination *destination);
/* Exports the closed capture, if the name asks for that and `status` is STATUS_DONE. Where one is
 * left in place of the export, the error says so. */
enum status destination_finish(const struct destination *destination, enum status status,
                               const struct options *options, struct error *error);

#endif
