/* Edits to where a script's models run: in which threads, streams, contexts and processes, and in
 * what order. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_LAYOUTS_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_LAYOUTS_H

#include "model/analysis/replay/edits.h"

/* Takes out every other model. */
enum edited layouts_alone(struct script *script, size_t model);
enum edited layouts_own_streams(struct script *script);
enum edited layouts_leave_default_stream(struct script *script);
enum edited layouts_stream_sync(struct script *script);
enum edited layouts_drop_event_wait(struct script *script);
enum edited layouts_drop_lock(struct script *script);
enum edited layouts_launch_together(struct script *script);
enum edited layouts_threads(struct script *script);
enum edited layouts_processes(struct script *script);
enum edited layouts_one_process(struct script *script);
enum edited layouts_one_context(struct script *script);
enum edited layouts_mps(struct script *script);

#endif
