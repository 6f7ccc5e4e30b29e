/* Writes what the calling thread has seen on a link between two elements or operators. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_LINK_RECORD_H
#define DSTOP_CAPTURE_AGENT_CORE_LINK_RECORD_H

#include "capture/protocol/wire.h"

/* Of the head, only `id` is read. `texts` is by wire_link_text; it and each of them may be NULL. */
void link_record_write(const struct wire_buffer *fixed, const char *const *texts);

#endif
