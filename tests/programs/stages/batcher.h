/* A stand-in for DeepStream's nvstreammux, under that name. */
#ifndef DSTOP_TESTS_PROGRAMS_STAGES_BATCHER_H
#define DSTOP_TESTS_PROGRAMS_STAGES_BATCHER_H

#include <gst/gst.h>

gboolean batcher_register(GstPlugin *plugin);

#endif
