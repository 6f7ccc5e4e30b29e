/* A stack as a screen nests it: the user's functions from the outermost, with the libraries between
 * them folded away, and last the library function that the innermost one called. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_STACK_PATHS_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_STACK_PATHS_H

#include "model/trace/trace.h"

enum {
    PATH_FRAMES = 48
};

struct stack_path {
    uint32_t links[PATH_FRAMES + 1];
    /* Of the user's frames; of a deeper stack, the innermost. A stack that is all library has the
     * one frame of sites_or_library, and only an empty one has none. */
    uint32_t count;
    bool own;           /* it has code of the user's */
    bool calls_library; /* links[count] is that function */
};

struct folded_frame {
    uint32_t site, callee;
    bool known, own;
};

/* Remembers what each frame folds to. Starts as zeros; free(memo.items) ends it. */
typedef ARRAY(struct folded_frame) stack_memo;

void stack_paths_find(stack_memo *memo, const struct trace *trace, uint32_t stack,
                      struct stack_path *path);
/* A number that is the same where the first `count` functions are, whatever their lines. Never 0.
 */
uint64_t stack_paths_key(const struct trace *trace, const struct stack_path *path, uint32_t count);

#endif
