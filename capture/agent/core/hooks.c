/* Walks the loader's list. A module is listed before it is relocated, so the walk first waits for
 * any dlopen in progress, and gives up if the list changes under it. Each module is visited under
 * the list's lock, which keeps it mapped; the lock is let go between modules, because C++
 * exceptions and dlopen need it. */
#include "capture/agent/core/hooks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "capture/agent/agent.h"
#include "capture/agent/cupti/cupti.h"
#include "capture/agent/cupti/driver.h"
#include "capture/agent/gstreamer/gstreamer.h"
#include "capture/agent/nvtx/tables.h"
#include "capture/agent/wire.h"

struct changes {
    unsigned long long adds, subs;
};

struct walk {
    struct changes changes;
    size_t skip;
    module_visitor *visit;
    bool visited, changed;
};

static struct changes done_changes;
static size_t done_count;
static uint32_t done_sources;
static bool nvtx_taken;

static int read_changes(struct dl_phdr_info *info, size_t size, void *changes)
{
    (void)size;
    *(struct changes *)changes = (struct changes){info->dlpi_adds, info->dlpi_subs};
    return 1;
}

static int visit_one(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct walk *walk = context;
    walk->changed = info->dlpi_adds != walk->changes.adds || info->dlpi_subs != walk->changes.subs;
    if (walk->changed)
        return 1;
    if (walk->skip-- > 0)
        return 0;
    struct module module;
    module_describe(&module, info);
    if (!module_holds(&module, (uintptr_t)visit_one, 1, PF_X))
        walk->visit(&module);
    walk->visited = true;
    return 1;
}

/* Visits the modules from `*index` on, and leaves it at the first one not visited. */
static bool visit_from(size_t *index, struct changes changes, module_visitor *visit)
{
    for (;; ++*index) {
        struct walk walk = {.changes = changes, .skip = *index, .visit = visit};
        dl_iterate_phdr(visit_one, &walk);
        if (!walk.visited)
            return !walk.changed;
    }
}

static void look(const struct module *module)
{
    driver_look(module);
    cupti_look(module);
    if (done_sources & WIRE_SOURCE_ELEMENTS)
        gstreamer_look(module);
}

static void hook(const struct module *module)
{
    struct redirect redirects[AGENT_REDIRECTS + CUPTI_REDIRECTS];
    agent_redirects(redirects);
    cupti_redirects(redirects + AGENT_REDIRECTS);
    module_redirect(module, redirects, AGENT_REDIRECTS + CUPTI_REDIRECTS);
    if ((done_sources & WIRE_SOURCE_RANGES) && !agent_rival("NVTX_INJECTION64_PATH"))
        nvtx_taken |= !tables_hook(module);
    if (done_sources & WIRE_SOURCE_ELEMENTS)
        gstreamer_hook(module);
}

bool hooks_update(uint32_t sources)
{
    struct changes changes = {0};
    dl_iterate_phdr(read_changes, &changes);
    if ((sources & ~done_sources) || changes.subs != done_changes.subs) {
        done_changes = (struct changes){0};
        done_count = 0;
    }
    if (changes.adds != done_changes.adds) {
        nvtx_taken |= agent_rival("NVTX_INJECTION64_PATH");
        done_sources |= sources;
        done_changes.subs = changes.subs;
        Dl_info unused;
        dladdr(&done_count, &unused); /* takes the lock that dlopen holds throughout */
        size_t looked = done_count;
        if (visit_from(&looked, changes, look) && visit_from(&done_count, changes, hook))
            done_changes = changes;
    }
    return !nvtx_taken;
}
