/* Holds a capture of the self-test's pipeline against what that pipeline is known to do. */
#ifndef DSTOP_CAPTURE_DOCTOR_AUDIT_H
#define DSTOP_CAPTURE_DOCTOR_AUDIT_H

#include "capture/doctor/findings.h"
#include "model/trace.h"

void audit_capture(struct findings *findings, const char *topic, const struct trace *trace,
                   bool gpu);

#endif
