/* A stack as a screen nests it: the user's functions from the outermost, with the libraries between
 * them folded away, and last the library function that the innermost one called. */
#ifndef DSTOP_MODEL_ANALYSIS_SUMMARY_STACK_PATHS_H
#define DSTOP_MODEL_ANALYSIS_SUMMARY_STACK_PATHS_H

#include "model/trace/trace.h"

struct path_step {
    uint32_t link, line;
    uint32_t key; /* the same where the functions up to this one are, whatever their lines */
};

struct stack_path {
    const struct path_step *steps; /* lent until the memo is asked about a new label */
    /* Of the user's frames; of a very deep stack, the innermost. A stack that is all library has
     * the one frame of sites_or_library, and only an empty one has none. */
    uint32_t count;
    bool own;           /* it has code of the user's */
    bool calls_library; /* steps[count] is that function */
};

struct folded_frame {
    uint32_t site, callee;
    bool known, own;
};

struct kept_path {
    uint32_t first_step;
    uint8_t count;
    bool known, own, calls_library;
};

/* Remembers each answer. Starts as zeros, and is private to stack_paths.c. */
struct stack_memo {
    ARRAY(struct folded_frame) frames;
    ARRAY(struct kept_path) labels;
    ARRAY(struct path_step) steps;
    bool failed;
};

/* When memory runs out it is empty, and the memo has `failed`. */
struct stack_path stack_paths_find(struct stack_memo *memo, const struct trace *trace,
                                   uint32_t label);
void stack_paths_release(struct stack_memo *memo);
size_t stack_paths_memory_bytes(const struct stack_memo *memo);

#endif
