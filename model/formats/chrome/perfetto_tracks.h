/* Gives each slice a Chrome pid and tid. Perfetto drops a slice that overlaps another on its track
 * without nesting in it, so such a slice gets a further track. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_PERFETTO_TRACKS_H
#define DSTOP_MODEL_FORMATS_CHROME_PERFETTO_TRACKS_H

#include "model/trace/correlation.h"

struct perfetto_track {
    int32_t pid, tid;
};

struct perfetto_tracks;

struct perfetto_tracks *perfetto_tracks_open(const struct trace *trace);
void perfetto_tracks_close(struct perfetto_tracks *tracks);
/* NO_ID is the board, which owns the meters. */
int32_t perfetto_tracks_pid(const struct perfetto_tracks *tracks, uint32_t process);
/* If this is the track's first use, writes its name; otherwise "". False when memory runs out. */
bool perfetto_tracks_find(struct perfetto_tracks *tracks, struct placed placed,
                          struct perfetto_track *track, char *name, size_t size);

#endif
