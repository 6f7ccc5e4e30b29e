/* Edits to the host calls of a script: which there are, and what they cost. Each is what one change
 * to the program would do to its graph. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_EDITS_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_EDITS_H

#include "model/analysis/replay/script.h"

enum edited {
    EDIT_NEEDLESS, /* the program has nothing of the kind */
    EDIT_MADE,
    EDIT_FAILED, /* memory ran out */
};

/* Takes out what tracing added. */
void edits_untrace(struct script *script);
/* For a model that has the machine to itself. */
void edits_warm_caches(struct script *script);
/* Gives the GIL to eager launches that lack it, and takes it from those that have it. */
void edits_doubt_gil(struct script *script);
enum edited edits_cuda_graphs(struct script *script);
enum edited edits_pinned_copies(struct script *script);
enum edited edits_async_copies(struct script *script);
enum edited edits_async_launches(struct script *script);
enum edited edits_reuse_buffers(struct script *script);

#endif
