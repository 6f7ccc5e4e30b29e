/* The agent's library, which is embedded so that dstop is one file. */
#ifndef DSTOP_CAPTURE_IMAGE_H
#define DSTOP_CAPTURE_IMAGE_H

#include <stddef.h>

#include "model/error.h"

/* Every mapping of an agent has this in its path. */
#define IMAGE_NAME "dstop-agent"

const void *image_bytes(void);
size_t image_size_bytes(void);
/* The agent as a real file, named by its content and writable by no other user, for LD_PRELOAD. */
bool image_install(char *path, size_t size, struct error *error);

#endif
