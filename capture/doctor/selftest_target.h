/* The self-test's pipeline: a camera that forks a worker, which runs two models on two streams. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_TARGET_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_TARGET_H

#include <stdbool.h>

/* Set for the dstop that is to be the pipeline. */
#define SPECIMEN_VARIABLE "DSTOP_SELF_TEST_PIPELINE"
#define SPECIMEN_FRAME "frame"

enum {
    SPECIMEN_MODELS = 2,
    SPECIMEN_KERNELS = 4, /* of each model in each frame */
};

/* Its first line of output starts with one of these, and goes on with a name or a reason. */
enum specimen_gpu {
    SPECIMEN_GPU = '+',
    SPECIMEN_NO_GPU = '-',
    SPECIMEN_BROKEN = '!',
};

/* Runs until standard input ends. False if a call failed or a result was wrong, which a line of
 * output then tells. */
bool specimen_run(void);

#endif
