/* A stage's name stays the same for scripts, whether or not its function is known. */
#include "model/analysis/stages/stage.h"

#include <stdio.h>

#include "model/naming/sites.h"

const char *stage_caption(const struct trace *trace, const struct stage *stage, char *buffer,
                          size_t size)
{
    if (!stage->site || !trace_frame(trace, stage->site)->function)
        return stage->name;
    snprintf(buffer, size, "%s (%s)", sites_function(trace, stage->site).text, stage->name);
    return buffer;
}
