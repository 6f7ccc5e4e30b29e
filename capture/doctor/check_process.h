/* What a recording of one process tree would meet. It enters no process. */
#ifndef DSTOP_CAPTURE_DOCTOR_CHECK_PROCESS_H
#define DSTOP_CAPTURE_DOCTOR_CHECK_PROCESS_H

#include <stdint.h>

#include "capture/doctor/findings.h"

/* `cupti` is the user's --cupti, or NULL. */
void check_process(struct findings *findings, int32_t pid, const char *cupti);

#endif
