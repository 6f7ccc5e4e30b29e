/* Holoscan registers a context with its SignalHandler before it runs the graph, and takes it out
 * again, under that object's mutex, before it destroys the context. Nothing else leads to a context
 * from a symbol. The object is two of libstdc++'s unordered maps and the mutex; it is only read,
 * and only in releases whose layout is known and where it looks as expected. */
#include "capture/agent/holoscan/fragments.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "capture/agent/core/loader.h"

#define LIBRARY "libholoscan_core.so."
#define KNOWN_MAJORS "34"
#define GET_INSTANCE "_ZN8holoscan13SignalHandler12get_instanceEv"
#define ACTION "_ZN8holoscan13SignalHandler15signal_handler_E"

struct std_map {
    void *buckets;
    size_t bucket_count;
    void *_Atomic first;
    _Atomic size_t count;
    float most_load;
    size_t next_resize;
    void *single_bucket;
};

struct signal_node {
    struct signal_node *next;
    int signal;
    uintptr_t captured[2], manager, invoker; /* a std::function */
};

struct context_node {
    struct context_node *next;
    void *context;
    struct std_map signals;
};

struct signal_handler {
    struct std_map global, contexts;
    pthread_mutex_t mutex;
};

/* Its unique symbols keep it loaded for the life of the process. */
static struct module library;
static struct signal_handler *(*get_instance)(void);
static const volatile struct sigaction *action;
static struct signal_handler *held;

void fragments_look(const struct module *module)
{
    if (strncmp(module->name, LIBRARY, strlen(LIBRARY)) != 0 || module->base == library.base)
        return;
    const char *version = module->name + strlen(LIBRARY);
    bool usable = !library.base && strspn(version, KNOWN_MAJORS) == 1 && strcspn(version, ".") == 1;
    library = *module;
    get_instance = (struct signal_handler * (*)(void)) module_symbol(module, GET_INSTANCE);
    action = usable && get_instance ? module_symbol(module, ACTION) : NULL;
}

static bool is_map(const struct std_map *map)
{
    return map->most_load == 1 && map->buckets && map->bucket_count > 0;
}

/* The first get_instance takes over SIGINT and SIGTERM, so it must not be ours. The action has a
 * handler from the object's constructor until its destructor. */
static struct signal_handler *find_handler(void)
{
    struct signal_handler *handler = action && action->sa_handler ? get_instance() : NULL;
    return handler && is_map(&handler->global) && is_map(&handler->contexts) &&
                   handler->mutex.__data.__kind == PTHREAD_MUTEX_RECURSIVE
               ? handler
               : NULL;
}

uint64_t fragments_version(void)
{
    const struct signal_handler *handler = find_handler();
    return handler ? (uintptr_t)handler->contexts.first + handler->contexts.count : 0;
}

/* The application may register handlers too, with any pointer as their context. */
static bool is_holoscans_own(const struct context_node *node)
{
    const struct signal_node *signal = is_map(&node->signals) ? node->signals.first : NULL;
    for (; signal; signal = signal->next)
        if (module_holds(&library, signal->invoker, 1, PF_X))
            return node->context != NULL;
    return false;
}

bool fragments_hold(struct fragments *fragments)
{
    held = find_handler();
    if (!held || !loader_enter_library())
        return false;
    if (pthread_mutex_trylock(&held->mutex) != 0) {
        loader_leave_library();
        return false;
    }
    fragments->count = 0;
    for (const struct context_node *node = held->contexts.first; node; node = node->next)
        if (fragments->count < FRAGMENTS_MOST && is_holoscans_own(node))
            fragments->contexts[fragments->count++] = node->context;
    return true;
}

void fragments_release(void)
{
    pthread_mutex_unlock(&held->mutex);
    loader_leave_library();
}
