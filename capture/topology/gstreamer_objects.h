/* Reads GStreamer's objects from outside, while the process runs and changes them. Whatever is
 * followed must point back, so a torn or freed object gives nothing. Addresses are the target's. */
#ifndef DSTOP_CAPTURE_TOPOLOGY_GSTREAMER_OBJECTS_H
#define DSTOP_CAPTURE_TOPOLOGY_GSTREAMER_OBJECTS_H

#include <stdint.h>

#include "model/base/array.h"

typedef ARRAY(uint64_t) object_list;

struct object_text {
    char text[201];
};

/* These give 0 or "" where it cannot be read. */
uint64_t gstreamer_objects_word(int32_t pid, uint64_t object, size_t offset);
struct object_text gstreamer_objects_name(int32_t pid, uint64_t object);
struct object_text gstreamer_objects_factory(int32_t pid, uint64_t element);
/* Appends the pads or the children of an object, by the offset of their list. */
void gstreamer_objects_owned(int32_t pid, uint64_t owner, size_t offset, object_list *owned);
/* The pad whose task a blocked thread runs, found on its stack by the thread's name; or 0. False if
 * the thread is running, and should be asked again. */
bool gstreamer_objects_task_pad(int32_t pid, int32_t tid, uint64_t *pad);

#endif
