/* What simulated programs with stacks are built from. They run on the cast's thread `t`. */
#ifndef DSTOP_TESTS_SUPPORT_SHAPES_CODE_H
#define DSTOP_TESTS_SUPPORT_SHAPES_CODE_H

#include "tests/support/shapes.h"

#define APP "/srv/app.py"
#define TORCH "/venv/lib/python3.11/site-packages/torch/"

/* Its threads are in `loop`, which the script called, and its process runs PyTorch. */
void shapes_code_begin(struct cast *c, struct sim *sim, uint64_t seed, unsigned omitted);
/* Kernels of `count` kinds in a row, from the kind `first` on, into the thread's stream. */
void shapes_code_kernels(struct cast *c, int t, uint32_t first, uint32_t count);
/* A torch.nn.Module of the user's, whose forward() has a line for every two kernels. With
 * `waits`, it reads a result back in its middle. */
void shapes_code_network(struct cast *c, int t, const char *forward, uint32_t first, bool waits);
/* As a tensor's .cpu(). */
void shapes_code_read_back(struct cast *c, int t);
struct analysis *shapes_code_analyse(const struct trace *trace, const char *const *models,
                                     size_t count);

#endif
