/* What the recorder and the importers must say alike about a copy. */
#ifndef DSTOP_MODEL_NAMING_COPIES_H
#define DSTOP_MODEL_NAMING_COPIES_H

#include "model/trace/label.h"

/* From CUPTI's number for the kind of a copy, which Nsight Systems extends. */
uint16_t copies_direction(uint32_t cupti_kind);
const char *copies_name(enum copy_direction direction);

#endif
