/* Holds the hardware counters of a self-test's window against its kernels. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_COUNTERS_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_COUNTERS_H

#include "capture/doctor/selftest_verify.h"

void selftest_counters(const struct selftest_window *window);

#endif
