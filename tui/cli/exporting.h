/* What dstop export and dstop record do before they write a file for another tool. */
#ifndef DSTOP_TUI_CLI_EXPORTING_H
#define DSTOP_TUI_CLI_EXPORTING_H

#include "model/base/error.h"

/* Whether the file could be written, to find out before long work. It leaves nothing behind. */
bool exporting_can_write(const char *path, bool replace, struct error *error);
/* From now on a signal that ends dstop removes the unfinished file, which could pass for whole. */
void exporting_clean_up_on_signals(void);

#endif
