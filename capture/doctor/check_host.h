/* What will work on this machine, for this user, whatever the pipeline. */
#ifndef DSTOP_CAPTURE_DOCTOR_CHECK_HOST_H
#define DSTOP_CAPTURE_DOCTOR_CHECK_HOST_H

#include "capture/doctor/findings.h"

/* `cupti` is the user's --cupti, or NULL. */
void check_host(struct findings *findings, const char *cupti);
/* Lists the running pipelines. */
void check_host_pipelines(struct findings *findings);

#endif
