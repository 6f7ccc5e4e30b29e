/* The meters that are files: a Jetson's own, and on any machine the load of the CPUs and the memory
 * in use. */
#ifndef DSTOP_CAPTURE_METERS_SYSFS_H
#define DSTOP_CAPTURE_METERS_SYSFS_H

#include "capture/meters/gauge.h"

/* Adds a gauge for each, also for those that a Jetson should have and this one does not. */
void sysfs_find(gauge_list *gauges);

#endif
