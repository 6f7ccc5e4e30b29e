/* What the core asks of anything that it puts into the target. agent.c lists them in one table.
 * Any function may be NULL. All but the last two run on the thread that runs the window. */
#ifndef DSTOP_CAPTURE_AGENT_CORE_SOURCE_H
#define DSTOP_CAPTURE_AGENT_CORE_SOURCE_H

#include "capture/agent/core/module.h"
#include "capture/protocol/wire.h"

/* What hooking one module has shown. */
enum source_finding {
    SOURCE_IN_USE = 1, /* it may have made events already */
    SOURCE_TAKEN = 2,  /* another tool receives them */
    SOURCE_AGAIN = 4,  /* it cannot be hooked at this moment */
    SOURCE_SILENT = 8, /* it is TensorRT, which found no tool and so makes no ranges for good */
};

enum source_ending {
    SOURCE_IN_ORDER,
    SOURCE_AT_ONCE, /* one of the target's threads is waiting */
    SOURCE_EXITING,
};

struct agent_source {
    /* wire_source bits. Its hooks go in once a window wants any of them; with none, always. */
    uint32_t gives;
    /* With the loader's lock held: first `look` for each new module, then `hook` for each. A module
     * may be shown more than once. `hook` returns source_finding bits. */
    void (*look)(const struct module *module);
    unsigned (*hook)(struct module *module);
    /* dstop has claimed the window. The control page stays mapped until `end` has given true. */
    void (*begin)(struct wire_control *control, uint32_t sources);
    /* Every few milliseconds of a claimed window. */
    void (*step)(void);
    /* Asked again and again while it gives false, which only SOURCE_IN_ORDER allows. */
    bool (*end)(enum source_ending ending);
    /* On the exiting thread, also in a signal handler or outside a window. True if there are
     * records that only `end` can hand over. */
    bool (*at_exit)(void);
    void (*after_fork)(void);
};

/* It ends with NULL. */
typedef const struct agent_source *const *source_list;

#endif
