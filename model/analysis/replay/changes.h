/* The table of changes that dstop can advise: each one's id, its edit, the causes that it mends,
 * and its words for each framework. */
#ifndef DSTOP_MODEL_ANALYSIS_REPLAY_CHANGES_H
#define DSTOP_MODEL_ANALYSIS_REPLAY_CHANGES_H

#include "model/analysis/graph/culprits.h"
#include "model/analysis/replay/edits.h"
#include "model/analysis/results/texts.h"
#include "model/naming/frameworks.h"

/* What advice must fit. */
struct setting {
    enum framework framework;
    bool uploads, downloads; /* it copies from, or to, pageable memory */
    bool has_mps;            /* the board may have it */
};

/* Whether a change can be a cause's fix where nothing is replayed to show that it applies. */
enum change_fit {
    FITS_ANY,
    FITS_ONE_THREAD,
    FITS_THREADS,
    FITS_IF_SEEN,
};

struct change_kind {
    const char *id, *brief;
    enum edited (*edit)(struct script *script);
    uint32_t mends; /* bits by enum cause_id */
    /* Its effect rests on more than the recording shows, which widens its range by this share. */
    double doubt;
    enum change_fit fits;
    enum culprit edits; /* the line */
    bool needs_mps;
    bool parts_models;  /* it runs side by side what ran in order */
    bool joins_threads; /* it puts models that launched apart into threads of one process */
    const char *words[FRAMEWORK_NONE + 1];
    const char *for_uploads, *for_downloads; /* in place of a framework's words */
};

enum {
    CHANGE_KINDS = 16
};

/* Of two that give the same, the earlier is the smaller change. */
extern const struct change_kind change_kinds[CHANGE_KINDS];

struct setting changes_setting(const struct graph *graph, uint32_t process);
/* The words for any framework, and then those for this one. */
const char *changes_words(const char *const words[FRAMEWORK_NONE + 1], enum framework framework,
                          struct texts *texts);
/* It ends with the line to edit, unless `site` is 0. */
const char *changes_text(const struct change_kind *kind, struct setting setting,
                         const struct trace *trace, uint32_t site, struct texts *texts);

#endif
