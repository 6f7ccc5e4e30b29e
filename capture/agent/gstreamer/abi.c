/* Where GStreamer's and GLib's own functions are, once gstreamer.c has looked them up. */
#include "capture/agent/gstreamer/abi.h"

struct abi_calls gstreamer_calls;
