/* Disabling CUPTI leaves its cost on every launch. Only cuptiFinalize removes that, and only from
 * the exit of a CUDA call. It frees what any other thread's call is using, so it is only for a
 * process in which one thread alone has been heard. It destroys the context of a process in which a
 * graph has run under CUPTI.
 *
 * Where CUPTI stays, the subscription and its callbacks stay too, until another profiler needs
 * them. cuptiUnsubscribe frees what other threads may be reading. And if a callback is disabled
 * during its call, CUPTI takes all later calls of that thread for inner ones: they share one id,
 * and in the end their starts go unheard. */
#include "capture/agent/cupti/subscriber.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "capture/agent/core/service.h"
#include "capture/agent/core/timing.h"
#include "capture/agent/cupti/barrier.h"
#include "capture/agent/cupti/calls.h"
#include "capture/agent/cupti/facts.h"
#include "capture/agent/cupti/graph_lock.h"
#include "capture/agent/cupti/graphs.h"
#include "capture/agent/cupti/growth.h"
#include "capture/agent/cupti/leak.h"
#include "capture/agent/cupti/locking.h"

enum removal {
    NONE,
    ARMED,
    RUNNING,
    HANDING_OVER, /* to another profiler */
};
enum {
    DRAIN_MS = 1, /* for a thread that is on its way to or from a callback */
    HAND_OVER_MS = 100,
    EXIT_WAIT_MS = 500,
    LEAVING_MS = 50, /* for the thread that removed CUPTI to leave the call in which it did */
};
enum trait {
    EXISTS = 1,
    WITHOUT_GRAPHS = 2,
    AT_BARRIER = 4,
    CHOSEN = 8,
    NAMES_STREAM = 16,
    LOCKS_GRAPHS = 32,
};

static const struct abi_functions *api;
static void *handle; /* NULL with no subscription */
static _Atomic enum removal removal;
static _Atomic int64_t removed_ns;
static atomic_int held_count;
static _Atomic pthread_t first_caller; /* 0 until one has been heard */
static atomic_bool heard_others;
static uint8_t traits[2][ABI_MAX_CALLBACK_ID];

static void enable_all_callbacks(bool on)
{
    api->enable_domain(on, handle, ABI_DOMAIN_DRIVER);
    api->enable_domain(on, handle, ABI_DOMAIN_RUNTIME);
}

/* Undoes enable_all_callbacks. The calls that it added are brief, so none is under way. */
static void keep_chosen_callbacks(void)
{
    for (uint32_t domain = ABI_DOMAIN_DRIVER; domain <= ABI_DOMAIN_RUNTIME; domain++)
        for (uint32_t id = 1; id < ABI_MAX_CALLBACK_ID; id++)
            if ((traits[domain - ABI_DOMAIN_DRIVER][id] & (EXISTS | CHOSEN)) == EXISTS)
                api->enable_callback(0, handle, domain, id);
}

static void remove_cupti(void)
{
    int saved = errno;
    api->flush(ABI_FLUSH_FORCED);
    if (graphs_seen() || heard_others) {
        keep_chosen_callbacks();
    } else {
        api->unsubscribe(handle);
        handle = NULL;
        api->finalize();
        growth_forget();
        removed_ns = timing_now_ns();
    }
    errno = saved;
}

static void await_hand_over(void)
{
    int saved = errno;
    held_count++;
    for (int64_t since_ns = timing_now_ns();
         removal == HANDING_OVER && timing_pause(since_ns, HAND_OVER_MS);)
        continue;
    held_count--;
    errno = saved;
}

/* Inside a callback is the one place where a thread reads nothing of the subscription, so others
 * wait there while it changes. They must be out again before the next one begins. */
static void hand_over(void)
{
    removal = HANDING_OVER;
    timing_sleep(DRAIN_MS);
    leak_begin();
    api->unsubscribe(handle);
    leak_end();
    handle = NULL;
    removal = NONE;
    for (int64_t since_ns = timing_now_ns(); held_count && timing_pause(since_ns, HAND_OVER_MS);)
        continue;
    timing_sleep(DRAIN_MS);
}

static bool is_first_caller(void)
{
    pthread_t self = pthread_self(), first = first_caller;
    return first ? first == self : atomic_compare_exchange_strong(&first_caller, &first, self);
}

/* A second thread calls the removal off. That disables callbacks, which a driver call must not do
 * to a runtime call around it. CUPTI's destructor for the agent's thread must not meet a removal.
 */
static bool may_remove_here(uint32_t domain)
{
    if (heard_others)
        return domain == ABI_DOMAIN_RUNTIME;
    return !barrier_is_loading() && (!first_caller || first_caller == pthread_self()) &&
           !service_thread_may_end();
}

/* On the target's threads. */
static void on_call(void *user, uint32_t domain, uint32_t id, const void *data)
{
    (void)user;
    const struct abi_callback_data *call = data;
    if (domain != ABI_DOMAIN_DRIVER && domain != ABI_DOMAIN_RUNTIME)
        return;
    /* Searching the name would cost each launch as much as recording it. */
    uint8_t known = id < ABI_MAX_CALLBACK_ID ? traits[domain - ABI_DOMAIN_DRIVER][id] : 0;
    if ((known & CHOSEN) && !heard_others && !is_first_caller())
        heard_others = true;
    calls_note(domain, id, call);
    if (known & NAMES_STREAM)
        facts_note(id, call);
    if (!(known & WITHOUT_GRAPHS))
        graphs_note(call);
    if (known & AT_BARRIER)
        barrier_note(id, call);
    if (known & LOCKS_GRAPHS)
        graph_lock_note(id, call);
    if (removal == HANDING_OVER)
        await_hand_over();
    enum removal armed = ARMED;
    if (removal != ARMED || call->site != ABI_API_EXIT || !may_remove_here(domain) ||
        !atomic_compare_exchange_strong(&removal, &armed, RUNNING))
        return;
    remove_cupti();
    removal = NONE;
}

static void choose_callback(uint32_t domain, uint32_t id, const char *name, bool hear_calls)
{
    uint8_t *known = &traits[domain - ABI_DOMAIN_DRIVER][id];
    bool at_barrier = domain == ABI_DOMAIN_DRIVER && barrier_learn(id, name);
    bool names_stream = domain == ABI_DOMAIN_DRIVER && facts_learn(id, name);
    bool locks_graphs = domain == ABI_DOMAIN_DRIVER && graph_lock_learn(id, name);
    bool chosen = (hear_calls && calls_learn(domain, id, name)) || at_barrier || names_stream ||
                  graphs_is_call(name);
    *known |= (uint8_t)(EXISTS | (graphs_is_call(name) ? 0 : WITHOUT_GRAPHS) |
                        (at_barrier ? AT_BARRIER : 0) | (names_stream ? NAMES_STREAM : 0) |
                        (locks_graphs ? LOCKS_GRAPHS : 0));
    if (chosen && !(*known & CHOSEN) && api->enable_callback(1, handle, domain, id) == 0)
        *known |= CHOSEN;
}

static int subscribe(uint32_t version)
{
    memset(traits, 0, sizeof traits);
    barrier_begin(version);
    graph_lock_begin();
    /* This question starts CUPTI, which takes long and needs the other threads to move. */
    uint32_t unused;
    api->get_context_id(NULL, &unused);
    void *made = NULL;
    locking_exclude_others();
    int code = api->subscribe(&made, on_call, NULL);
    locking_admit_others();
    handle = code == 0 ? made : NULL;
    return code;
}

int subscriber_begin(const struct abi_functions *cupti, uint32_t version, bool with_calls,
                     bool removable)
{
    api = cupti;
    int code = handle ? 0 : subscribe(version);
    if (code != 0)
        return code;
    for (uint32_t domain = ABI_DOMAIN_DRIVER; domain <= ABI_DOMAIN_RUNTIME; domain++) {
        for (uint32_t id = 1; id < ABI_MAX_CALLBACK_ID; id++) {
            const char *name = NULL;
            if (api->get_callback_name(domain, id, &name) == 0 && name)
                choose_callback(domain, id, name, with_calls || removable);
        }
    }
    if (with_calls)
        calls_begin(api);
    return 0;
}

bool subscriber_heard_threads(void)
{
    return heard_others;
}

void subscriber_remove_later(void)
{
    enable_all_callbacks(true);
    removal = ARMED;
}

bool subscriber_cancel(void)
{
    enum removal armed = ARMED;
    if (atomic_compare_exchange_strong(&removal, &armed, NONE))
        keep_chosen_callbacks();
    return removal == NONE && timing_now_ns() - removed_ns >= LEAVING_MS * TIMING_MS_NS;
}

bool subscriber_release(void)
{
    if (!subscriber_cancel())
        return false;
    if (handle)
        hand_over();
    return true;
}

void subscriber_at_exit(void)
{
    enum removal armed = ARMED;
    atomic_compare_exchange_strong(&removal, &armed, NONE);
    for (int64_t since_ns = timing_now_ns();
         removal == RUNNING && timing_pause(since_ns, EXIT_WAIT_MS);)
        continue;
}

void subscriber_after_fork(void)
{
    removal = NONE;
    handle = NULL;
}
