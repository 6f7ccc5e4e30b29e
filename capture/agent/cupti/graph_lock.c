/* CUPTI 13.0 has one set of graph nodes for the whole process, with no lock. A launch searches it,
 * and crashes if another thread's call adds nodes or takes them out. This is the missing lock. It
 * is held from the callback at the start of a call to the one at its end. Launches share it.
 *
 * A call can block for long. So a wait has a bound, and once that has passed no other call of its
 * kind waits until one has found the lock free. */
#include "capture/agent/cupti/graph_lock.h"

#include <errno.h>
#include <string.h>

#include "capture/agent/core/threads.h"
#include "capture/agent/core/timing.h"

enum {
    LONGEST_WAIT_MS = 100
};

static const char *const searching[] = {"GraphLaunch", "GraphUpload", NULL};
static const char *const changing[] = {
    "GraphInstantiate", "GraphDestroy", "GraphExecDestroy", "GraphExecUpdate",
    "GraphClone",       "GraphAddNode", "ChildGraphNode",   NULL};

static pthread_rwlock_t lock;
/* Held while waiting for the lock, so that neither kind of call can starve the other. */
static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;
static bool changes[ABI_MAX_CALLBACK_ID];
static atomic_bool overdue[2]; /* by whether the call changes the set */
static _Atomic uint32_t subscription;

/* The end of a call that held the lock may have gone unheard. */
void graph_lock_begin(void)
{
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    subscription++;
}

static bool has_any(const char *name, const char *const *parts)
{
    while (*parts && !strstr(name, *parts))
        parts++;
    return *parts != NULL;
}

bool graph_lock_learn(uint32_t id, const char *name)
{
    changes[id] = has_any(name, changing);
    return changes[id] || has_any(name, searching);
}

static bool take(bool alone)
{
    struct timespec deadline = timing_deadline(overdue[alone] ? 0 : LONGEST_WAIT_MS);
    bool taken = pthread_mutex_timedlock(&turnstile, &deadline) == 0;
    if (taken) {
        taken = (alone ? pthread_rwlock_timedwrlock(&lock, &deadline)
                       : pthread_rwlock_timedrdlock(&lock, &deadline)) == 0;
        pthread_mutex_unlock(&turnstile);
    }
    overdue[alone] = !taken;
    return taken;
}

void graph_lock_note(uint32_t id, const struct abi_callback_data *call)
{
    struct thread_state *own = threads_own();
    if (!own)
        return;
    int saved = errno;
    uint32_t current = subscription;
    if (own->graph_lock == current)
        pthread_rwlock_unlock(&lock);
    own->graph_lock = call->site != ABI_API_EXIT && take(changes[id]) ? current : 0;
    errno = saved;
}
