/* A file that dstop writes: mode 0600, owned by the user who called sudo, and never in place of
 * another before it is worth keeping. */
#ifndef DSTOP_MODEL_IO_OUTPUT_H
#define DSTOP_MODEL_IO_OUTPUT_H

#include <stddef.h>

#include "model/base/error.h"

enum output_flag {
    OUTPUT_REPLACE = 1,
    OUTPUT_BINARY = 2,  /* not for a terminal */
    OUTPUT_SEEKABLE = 4 /* what goes to a pipe waits in a temporary file until output_finish */
};

struct output;

/* "-" is standard output. */
struct output *output_open(const char *path, unsigned flags, struct error *error);
int output_fd(const struct output *output);
/* From now on the file stays, and any that it replaces is gone. */
bool output_keep(struct output *output, struct error *error);
/* Keeps it, and sends on what waited for a pipe. */
bool output_finish(struct output *output, struct error *error);
/* Writes all of the bytes to any descriptor. False, with errno, if it cannot. */
bool output_send(int fd, const char *bytes, size_t size_bytes);
/* Sets the error for a write that failed, and returns false. */
bool output_fail(const struct output *output, const char *why, struct error *error);
/* Removes a file that was never kept. */
void output_close(struct output *output);
/* For a signal handler that ends a program with one output: removes its file, unless it was kept.
 */
void output_abandon(void);

#endif
