/* Gives each slice a Chrome pid and tid. Perfetto drops a slice that overlaps another on its track
 * without nesting in it, so such a slice gets a further track. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_PERFETTO_TRACKS_H
#define DSTOP_MODEL_FORMATS_CHROME_PERFETTO_TRACKS_H

#include "model/trace/correlation.h"

struct track {
    int32_t pid, tid;
};

struct tracks;

struct tracks *tracks_open(const struct trace *trace);
void tracks_close(struct tracks *tracks);
/* NO_ID is the board, which owns the meters. */
int32_t tracks_pid(const struct tracks *tracks, uint32_t process);
/* If this is the track's first use, writes its name; otherwise "". False when memory runs out. */
bool tracks_find(struct tracks *tracks, struct placed placed, struct track *track, char *name,
                 size_t size);

#endif
