/* Stands in front of the calls with which a profiler takes CUPTI. Slots that are bound already are
 * redirected, and libcupti's own exports are replaced, which catches a library that is loaded later
 * and one that uses dlsym. A process can hold several copies of libcupti. */
#include "capture/agent/cupti/profilers.h"

enum {
    COPIES = 3,
    CALLS = 3
};

typedef int entry_point(void *a, void *b, void *c, void *d);

static const char *const names[CALLS] = {"cuptiSubscribe", "cuptiSubscribe_v2",
                                         "cuptiActivityRegisterCallbacks"};
static void (*on_start)(void);
static struct redirect redirects[COPIES * CALLS];
static uintptr_t bases[COPIES];
static size_t copy_count;

#define EACH_STAND_IN(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#define DEFINE(index)                                                                              \
    static int stand_in_##index(void *a, void *b, void *c, void *d)                                \
    {                                                                                              \
        on_start();                                                                                \
        return ((entry_point *)redirects[index].original)(a, b, c, d);                             \
    }
#define LIST(index) stand_in_##index,
EACH_STAND_IN(DEFINE)
static entry_point *const stand_ins[COPIES * CALLS] = {EACH_STAND_IN(LIST)};

void profilers_init(void (*give_way)(void))
{
    on_start = give_way;
}

static void look(const struct module *module)
{
    if (!module_symbol(module, names[0]) || !module_symbol(module, "cuptiActivityFlushAll"))
        return;
    size_t copy = 0;
    while (copy < copy_count && bases[copy] != module->base)
        copy++;
    if (copy == COPIES)
        return;
    bases[copy] = module->base;
    for (size_t i = copy * CALLS; i < (copy + 1) * CALLS; i++) {
        void *exported = module_symbol(module, names[i % CALLS]);
        if (module_is_agent(exported))
            continue;
        redirects[i] = (struct redirect){names[i % CALLS], exported, (void *)stand_ins[i], true};
        redirects[i].only_bound = module_replace_export(module, &redirects[i]) || copy > 0;
    }
    copy_count += copy == copy_count;
}

static unsigned hook(struct module *module)
{
    if (copy_count > 0)
        module_redirect(module, redirects, copy_count * CALLS);
    return 0;
}

const struct agent_source profilers_source = {.look = look, .hook = hook};

void *profilers_original(void *function)
{
    for (size_t i = 0; i < copy_count * CALLS; i++)
        if (function == redirects[i].replacement)
            return redirects[i].original;
    return function;
}
