/* CUPTI has two tables of the nodes in conditional graphs, each for the whole process and with no
 * lock. Every graph's launch searches one, and CUPTI's own thread searches the other. Either
 * crashes if a call adds nodes or takes them out meanwhile. This is the missing lock. A call holds
 * it from the callback at its start to the one at its end, and CUPTI's thread whenever that is
 * awake.
 *
 * The tables are empty in a process with no conditional graph. There all calls share the lock, and
 * none waits for another.
 *
 * A call can block for long. So a wait has a bound, and once that has passed no other call of its
 * kind waits until one has found the lock free. */
#include "capture/agent/cupti/graph_lock.h"

#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "capture/agent/core/threads.h"
#include "capture/agent/core/timing.h"
#include "capture/agent/cupti/driver.h"

enum {
    LONGEST_WAIT_MS = 1000
};
enum use {
    SEARCHES,
    CHANGES,
    INSTANTIATES, /* a graph that may have been built before the attach */
    MAKES_CONDITION,
};

struct worker_start {
    void *(*routine)(void *), *argument;
};

static const struct {
    const char *part_of_name;
    enum use use;
} calls[] = {
    {"GraphLaunch", SEARCHES},          {"GraphUpload", SEARCHES},
    {"GraphDestroy", CHANGES},          {"GraphExecDestroy", CHANGES},
    {"GraphExecUpdate", CHANGES},       {"GraphClone", CHANGES},
    {"GraphAddNode", CHANGES},          {"ChildGraphNode", CHANGES},
    {"GraphInstantiate", INSTANTIATES}, {"GraphConditionalHandleCreate", MAKES_CONDITION},
};

static pthread_rwlock_t lock;
/* Held while waiting for the lock, so that neither kind of call can starve the other. */
static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;
static uint8_t uses[ABI_MAX_CALLBACK_ID];
static atomic_bool has_conditions, overdue[2]; /* by whether the lock is wanted alone */
static _Atomic uint32_t subscription;
static int (*make_thread)(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument);

/* The end of a call that held the lock may have gone unheard. */
void graph_lock_begin(void)
{
    subscription++;
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

bool graph_lock_learn(uint32_t id, const char *name)
{
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (strstr(name, calls[i].part_of_name)) {
            uses[id] = (uint8_t)calls[i].use;
            return true;
        }
    }
    return false;
}

static void take(struct thread_state *own, bool alone)
{
    struct timespec deadline = timing_deadline(overdue[alone] ? 0 : LONGEST_WAIT_MS);
    bool taken = pthread_mutex_timedlock(&turnstile, &deadline) == 0;
    if (taken) {
        taken = (alone ? pthread_rwlock_timedwrlock(&lock, &deadline)
                       : pthread_rwlock_timedrdlock(&lock, &deadline)) == 0;
        pthread_mutex_unlock(&turnstile);
    }
    overdue[alone] = !taken;
    own->graph_lock = taken ? subscription : 0;
}

static void release(struct thread_state *own)
{
    if (own->graph_lock && own->graph_lock == subscription)
        pthread_rwlock_unlock(&lock);
    own->graph_lock = 0;
}

static bool brings_condition(enum use use, const void *arguments)
{
    return use == MAKES_CONDITION ||
           (use == INSTANTIATES &&
            driver_graph_has_condition(
                *(void *const *)((const char *)arguments + ABI_INSTANTIATED_GRAPH)));
}

void graph_lock_note(uint32_t id, const struct abi_callback_data *call)
{
    struct thread_state *own = threads_own();
    if (!own)
        return;
    int saved = errno;
    release(own);
    if (call->site != ABI_API_EXIT) {
        if (!has_conditions && brings_condition(uses[id], call->arguments))
            has_conditions = true;
        take(own, has_conditions && uses[id] != SEARCHES);
    }
    errno = saved;
}

static void *run_worker(void *allocated)
{
    struct worker_start start = *(struct worker_start *)allocated;
    free(allocated);
    struct thread_state *own = threads_own();
    if (own)
        own->made_by_cupti = true;
    return start.routine(start.argument);
}

static int make_worker(pthread_t *thread, const pthread_attr_t *attributes,
                       void *(*routine)(void *), void *argument)
{
    struct worker_start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct worker_start){routine, argument};
    int code = make_thread(thread, attributes, run_worker, start);
    if (code != 0)
        free(start);
    return code;
}

/* NULL on a thread of the program, and while the tables are empty. */
static struct thread_state *locking_worker(void)
{
    struct thread_state *own = has_conditions ? threads_own() : NULL;
    return own && own->made_by_cupti ? own : NULL;
}

/* CUPTI's thread sleeps here between its rounds. */
static int wait_for_semaphore(sem_t *semaphore)
{
    struct thread_state *own = locking_worker();
    if (own)
        release(own);
    int code = sem_wait(semaphore), saved = errno;
    if ((own = locking_worker()))
        take(own, false);
    errno = saved;
    return code;
}

void graph_lock_install(struct module *libcupti)
{
    static const struct redirect redirects[] = {
        {"pthread_create", MODULE_ANY, make_worker, false},
        {"sem_wait", MODULE_ANY, wait_for_semaphore, false},
    };
    /* The agent has a function of this name, which libcupti calls only if it is preloaded. */
    make_thread = (__typeof__(make_thread))dlsym(RTLD_DEFAULT, "pthread_create");
    module_redirect(libcupti, redirects, sizeof redirects / sizeof *redirects);
}
