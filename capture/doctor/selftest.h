/* The self-test: attaches to pipelines of dstop's own, and checks the captures. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_H

#include "capture/doctor/findings.h"

/* `cupti` is the user's --cupti, or NULL. Returns whether the pipeline had a GPU. */
bool selftest_run(struct findings *findings, const char *cupti);

#endif
