/* Range names often hold a counter. It is taken out of the label and kept in the slice, so that a
 * million "frame N" share one label and each can still be shown as it was written. */
#ifndef DSTOP_MODEL_NAMING_NAMES_H
#define DSTOP_MODEL_NAMING_NAMES_H

#include "model/trace/trace.h"

/* Sets the label's name, and LABEL_NUMBERED with `number_at` if it holds a number. Returns the
 * slice's arg. Every source names ranges, spans, marks and operators through this. */
uint32_t names_set(struct trace *trace, struct label *label, const char *name);

/* These return either `buffer` or text that the trace lends. */

/* The name as it was written: "frame 41". */
const char *names_whole(const struct trace *trace, struct slice slice, char *buffer, size_t size);
/* The name to group by. Counters go, identities stay: "frame", but "camera 2". */
const char *names_stem(const struct trace *trace, struct slice slice, char *buffer, size_t size);
/* Two slices with the same key have the same stem; it costs no string work. */
uint64_t names_stem_key(const struct trace *trace, struct slice slice);

#endif
