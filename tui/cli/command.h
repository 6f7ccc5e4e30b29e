/* A command is one file in tui/commands/ that defines `const struct command command_NAME`. */
#ifndef DSTOP_TUI_CLI_COMMAND_H
#define DSTOP_TUI_CLI_COMMAND_H

#include "tui/cli/options.h"

enum status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_UNEXPECTED = 3
};

struct command {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one line */
    unsigned groups;     /* enum option_group */
    size_t files;        /* exactly how many it takes */
    /* On STATUS_FAILED and STATUS_USAGE, main prints the error unless its text is empty. */
    enum status (*run)(const struct options *options, struct error *error);
};

#endif
