/* The descriptors of the views. Their functions are called from viewer.c alone. */
#include "tui/viewer/state/views.h"

#define DESCRIPTOR(id, title, draw, traits) [id] = {title, traits},
const struct view_descriptor views[VIEWS] = {EACH_VIEW(DESCRIPTOR)};
