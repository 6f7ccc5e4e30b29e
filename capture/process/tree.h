/* Follows some processes and all their descendants as they are born. */
#ifndef DSTOP_CAPTURE_PROCESS_TREE_H
#define DSTOP_CAPTURE_PROCESS_TREE_H

#include "capture/process/proc.h"

struct tree;

/* dstop and its own children never belong, except for what is below `keeper`, which may be 0. The
 * keeper itself is not reported. */
struct tree *tree_open(const int32_t *roots, size_t count, int32_t keeper);
void tree_close(struct tree *tree);
/* Replaces `found` with the processes that have joined since the last call, parents first. */
void tree_update(struct tree *tree, proc_ids *found);

#endif
