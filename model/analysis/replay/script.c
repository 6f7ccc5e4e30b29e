/* What concerns a script as a whole. */
#include "model/analysis/replay/script.h"

#include <stdlib.h>
#include <string.h>

bool script_takes_turns(const struct script *script)
{
    for (size_t id = 1; id < script->queue_count; id++)
        if (script->queues[id].context != script->queues[0].context)
            return true;
    return false;
}

bool script_copy(struct script *copy, const struct script *script)
{
    bool ok = true;
    *copy = *script;
    for (size_t i = 0; i < script->player_count; i++) {
        const struct player *from = &script->players[i];
        struct player *to = &copy->players[i];
        memset(&to->ops, 0, sizeof to->ops);
        if (!(ok = ok && ARRAY_RESERVE(to->ops, from->ops.count + 1)))
            continue;
        to->ops.count = from->ops.count;
        memcpy(to->ops.items, from->ops.items, from->ops.count * sizeof *from->ops.items);
    }
    return ok;
}

void script_release(struct script *script)
{
    for (size_t i = 0; i < script->player_count; i++)
        free(script->players[i].ops.items);
    script->player_count = 0;
}
