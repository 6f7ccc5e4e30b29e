/* Temporary files, in TMPDIR. They have no name, so none is left however the program ends. */
#ifndef DSTOP_MODEL_IO_SCRATCH_H
#define DSTOP_MODEL_IO_SCRATCH_H

#include <stddef.h>
#include <stdint.h>

#include "model/base/error.h"

const char *scratch_folder(void);
/* A descriptor, or -1. */
int scratch_open(struct error *error);
/* How large a new file may grow. It leaves a tenth of the free space to other programs. */
uint64_t scratch_room_bytes(void);
/* These two set the error and return false: for a file of `name` that has outgrown its room, and
 * for a failure to create something in the folder, by errno. */
bool scratch_refuse(const char *name, uint64_t room_bytes, struct error *error);
bool scratch_fail(struct error *error);

#endif
