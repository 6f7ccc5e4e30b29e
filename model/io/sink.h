/* Buffered text on its way to a file, gzipped or not. After a failure, writes do nothing. */
#ifndef DSTOP_MODEL_IO_SINK_H
#define DSTOP_MODEL_IO_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sink;

/* Borrows `fd`. */
struct sink *sink_open(int fd, bool packed);
/* Returns the errno of the first failure, or 0. */
int sink_close(struct sink *sink);
bool sink_failed(const struct sink *sink);
void sink_bytes(struct sink *sink, const char *bytes, size_t count);
void sink_text(struct sink *sink, const char *text);

#endif
