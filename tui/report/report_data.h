/* What a report shows. */
#ifndef DSTOP_TUI_REPORT_REPORT_DATA_H
#define DSTOP_TUI_REPORT_REPORT_DATA_H

#include "model/analysis/stages/stages.h"
#include "model/analysis/stalls/stalls.h"
#include "model/analysis/verdict/analysis.h"

struct report {
    const struct trace *trace;
    const struct analysis *analysis;
    const struct stages *stages;
    const struct stalls *stalls;
};

#endif
