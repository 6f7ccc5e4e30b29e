/* The self-test's pipeline: a camera that forks a worker, which runs two models on two streams. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_TARGET_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_TARGET_H

#include <stdbool.h>

/* Set, to an enum selftest_work, for the dstop that is to be the pipeline. */
#define SELFTEST_VARIABLE "DSTOP_SELF_TEST_PIPELINE"
#define SELFTEST_FRAME "frame"
#define SELFTEST_WORKER "infer"

enum selftest_work {
    SELFTEST_LAUNCHES = 'l',
    SELFTEST_GRAPHS = 'g', /* each model is one, made at the start */
    SELFTEST_NO_CUDA = 'n',
};

enum {
    SELFTEST_MODELS = 2,
    SELFTEST_KERNELS = 4, /* of each model in each frame */
};

/* Its first line of output starts with one of these, and goes on with a name or a reason. */
enum selftest_gpu {
    SELFTEST_GPU = '+',
    SELFTEST_NO_GPU = '-',
    SELFTEST_BROKEN = '!',
};

/* Runs until standard input ends. False if a call failed or a result was wrong, which a line of
 * output then tells. */
bool selftest_target_run(void);

#endif
