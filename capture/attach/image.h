/* The agent's library, which is embedded so that dstop is one file. */
#ifndef DSTOP_CAPTURE_ATTACH_IMAGE_H
#define DSTOP_CAPTURE_ATTACH_IMAGE_H

#include <stddef.h>

#include "model/base/error.h"

const void *image_bytes(void);
size_t image_size_bytes(void);

struct image_paths {
    char folder[3900], plain[4096];
    /* For LD_PRELOAD. glibc's loader fills its platform in: a 32-bit one then finds an empty
     * library, and loads it without complaint. musl's finds no file, and says nothing. */
    char any_platform[4096];
};

/* The agent as a real file, named by its content and writable by no other user. */
bool image_install(struct image_paths *paths, struct error *error);

#endif
