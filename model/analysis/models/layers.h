/* Tells a network's layers from its frames, where no wait, range or graph ends the turns. */
#ifndef DSTOP_MODEL_ANALYSIS_MODELS_LAYERS_H
#define DSTOP_MODEL_ANALYSIS_MODELS_LAYERS_H

#include "model/analysis/models/cutting.h"

/* Leaves no frames if they are layers. `have_pauses` says that a pause comes between each two.
 * False when memory runs out. */
bool layers_drop(struct cutting *cutting, bool have_pauses);

#endif
