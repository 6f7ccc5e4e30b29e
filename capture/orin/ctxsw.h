/* Who holds an Orin's GPU: reads nvgpu's context-switch trace. */
#ifndef DSTOP_CAPTURE_ORIN_CTXSW_H
#define DSTOP_CAPTURE_ORIN_CTXSW_H

#include "capture/orin/feed.h"

extern const struct feed_source ctxsw_source;

#endif
