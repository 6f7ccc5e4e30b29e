/* Holds an Orin's own sources against CUPTI, and against jobs that the self-test has caused. */
#ifndef DSTOP_CAPTURE_DOCTOR_SELFTEST_ORIN_H
#define DSTOP_CAPTURE_DOCTOR_SELFTEST_ORIN_H

#include "capture/doctor/selftest_verify.h"

/* Programs that give jobs to the VIC, and to the encoder and the decoder. */
extern const char *const selftest_orin_convert[], *const selftest_orin_transcode[];

/* A second pipeline, which was not recorded, ran beside the first. */
void selftest_orin_residency(const struct selftest_window *window);
void selftest_orin_vic(const struct selftest_window *window);
void selftest_orin_codecs(const struct selftest_window *window);

#endif
