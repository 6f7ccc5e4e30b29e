/* The part of the Perfetto export that writes meters, counters, residency and engines' jobs. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_PERFETTO_METERS_H
#define DSTOP_MODEL_FORMATS_CHROME_PERFETTO_METERS_H

#include "model/formats/chrome/perfetto_events.h"

/* Writes one slice of a lane that a meter owns, after the threads' lanes. False when memory runs
 * out. */
bool perfetto_meters_slice(struct perfetto_writer *writer, struct placed placed);

#endif
