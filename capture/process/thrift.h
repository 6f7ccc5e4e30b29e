/* Whether this dstop is in a long wait, in which everything that polls or samples does so less
 * often. It is one switch, because the samplers' threads and rings serve all targets. Any thread
 * may ask. */
#ifndef DSTOP_CAPTURE_PROCESS_THRIFT_H
#define DSTOP_CAPTURE_PROCESS_THRIFT_H

#include <stdbool.h>
#include <stdint.h>

void thrift_set(bool on);
bool thrift_is_on(void);
/* A period, or a cost that a period follows: five times as much in a long wait. */
int64_t thrift_stretch_ns(int64_t length_ns);

#endif
