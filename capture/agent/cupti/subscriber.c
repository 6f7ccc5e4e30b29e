/* Disabling CUPTI leaves its cost on every launch. Only cuptiFinalize removes that, and only from
 * the exit of a CUDA call while no other thread is inside CUPTI. It destroys the context of a
 * process in which a graph has run under CUPTI. */
#include "capture/agent/cupti/subscriber.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "capture/agent/core/timing.h"
#include "capture/agent/cupti/calls.h"

enum removal {
    NONE,
    ARMED,
    RUNNING
};
enum {
    EXIT_WAIT_MS = 500
};

static const struct abi_functions *api;
static void *handle;
static _Atomic enum removal removal;
static atomic_bool saw_graph;
static bool without_graphs[2][ABI_MAX_CALLBACK_ID];

static bool is_about_graphs(const char *name)
{
    return name &&
           ((strstr(name, "Graph") && !strstr(name, "Graphics")) || strstr(name, "BeginCapture"));
}

/* On the target's threads. */
static void on_call(void *user, uint32_t domain, uint32_t id, const void *data)
{
    (void)user;
    const struct abi_callback_data *call = data;
    if (domain != ABI_DOMAIN_DRIVER && domain != ABI_DOMAIN_RUNTIME)
        return;
    /* Searching the name would cost each launch as much as recording it. */
    bool ordinary = id < ABI_MAX_CALLBACK_ID && without_graphs[domain - ABI_DOMAIN_DRIVER][id];
    calls_note(domain, id, call);
    if (!ordinary && !saw_graph && is_about_graphs(call->function))
        saw_graph = true;
    enum removal armed = ARMED;
    if (removal != ARMED || call->site != ABI_API_EXIT ||
        !atomic_compare_exchange_strong(&removal, &armed, RUNNING))
        return;
    int saved = errno;
    api->flush(ABI_FLUSH_FORCED);
    api->unsubscribe(handle);
    if (!saw_graph)
        api->finalize();
    removal = NONE;
    errno = saved;
}

int subscriber_begin(const struct abi_functions *cupti, bool with_calls)
{
    api = cupti;
    int code = api->subscribe(&handle, on_call, NULL);
    if (code != 0)
        return code;
    for (uint32_t domain = ABI_DOMAIN_DRIVER; domain <= ABI_DOMAIN_RUNTIME; domain++) {
        for (uint32_t id = 1; id < ABI_MAX_CALLBACK_ID; id++) {
            const char *name = NULL;
            if (api->get_callback_name(domain, id, &name) != 0 || !name)
                continue;
            without_graphs[domain - ABI_DOMAIN_DRIVER][id] = !is_about_graphs(name);
            if ((with_calls && calls_learn(domain, id, name)) ||
                (!saw_graph && is_about_graphs(name)))
                api->enable_callback(1, handle, domain, id);
        }
    }
    if (with_calls)
        calls_begin(api);
    return 0;
}

void subscriber_end(bool finalize)
{
    if (!finalize) {
        api->unsubscribe(handle);
        return;
    }
    api->enable_domain(1, handle, ABI_DOMAIN_DRIVER);
    api->enable_domain(1, handle, ABI_DOMAIN_RUNTIME);
    removal = ARMED;
}

bool subscriber_cancel(void)
{
    enum removal armed = ARMED;
    if (atomic_compare_exchange_strong(&removal, &armed, NONE))
        api->unsubscribe(handle);
    return removal == NONE;
}

void subscriber_at_exit(void)
{
    enum removal armed = ARMED;
    atomic_compare_exchange_strong(&removal, &armed, NONE);
    for (int64_t since_ns = timing_now_ns();
         removal == RUNNING && timing_pause(since_ns, EXIT_WAIT_MS);)
        continue;
}

bool subscriber_saw_graph(void)
{
    return saw_graph;
}

void subscriber_after_fork(void)
{
    removal = NONE;
}
