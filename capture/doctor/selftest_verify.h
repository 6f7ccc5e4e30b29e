/* Holds a capture of the self-test's pipeline against what that pipeline is known to do. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_VERIFY_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_VERIFY_H

#include "capture/doctor/findings.h"
#include "model/trace/trace.h"

void selftest_verify(struct findings *findings, const char *topic, const struct trace *trace,
                     bool gpu);

#endif
