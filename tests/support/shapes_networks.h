/* Programs whose kernels repeat as those of real networks do, each with its count of models. The
 * counts follow from how each is built, and are model-labelled. */
#ifndef DSTOP_TESTS_SUPPORT_SHAPES_NETWORKS_H
#define DSTOP_TESTS_SUPPORT_SHAPES_NETWORKS_H

#include "tests/support/shapes.h"

enum {
    NETWORK_FRAMES = 48 /* the turns that a program expects to be played for */
};

struct network_program {
    const char *name;
    void (*frame)(struct cast *cast);
    size_t models;
    unsigned may_omit; /* enum sim_omission: the answer holds without these too */
};

/* Those in which each model has one frame in each turn. NULL past the last. */
const struct network_program *shapes_networks_at(size_t index);
/* Any of those, or one that changes as it goes. */
const struct network_program *shapes_networks_find(const char *name);
/* Plays other kernels, and then a few turns with a long rest after them. */
void shapes_networks_start_up(struct cast *cast, void (*frame)(struct cast *cast));

#endif
