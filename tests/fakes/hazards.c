/* FAKE_HAZARDS switches them on. Each step is drawn out, so that a test meets it every time. */
#include "tests/fakes/hazards.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    VERSION_12_0 = 19,
    VERSION_12_8 = 26,
    VERSION_13_0_1 = 130001,
    VERSION_13_2 = 130200,
    ALIVE = 0x600d,
    STEP_US = 100,
    STEPS = 20,
};

static atomic_int under_way[FAKE_CALLS], table_writers, subscribing_threads;
static atomic_bool half_subscribed, finalizing;
static pthread_rwlock_t driver_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static uintptr_t *_Atomic list_entry; /* free overwrites its first word */
static sem_t rounds[2];
static __thread enum fake_call entered;

static bool are_on(void)
{
    return getenv("FAKE_HAZARDS");
}

static void forbid(bool happened)
{
    if (happened)
        abort();
}

/* Each thread's kernels are in a module of its own, and always new. */
static void meet_kernel(bool tracing)
{
    pthread_mutex_t module = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&module);
    forbid(half_subscribed);
    if (!tracing) {
        char *volatile name = strdup("spin");
        forbid(table_writers++ > 0);
        for (int64_t until_ns = fake_cuda_now_ns() + 20000; fake_cuda_now_ns() < until_ns;)
            continue;
        table_writers--;
        free(name);
    }
    pthread_mutex_unlock(&module);
}

/* The driver reports each part of what it loads, under a lock of its own and none of CUPTI's. */
static void meet_resources(void)
{
    pthread_rwlock_rdlock(&driver_lock);
    for (int step = 0; step < STEPS; step++, usleep(STEP_US)) {
        void *volatile state = pthread_getspecific(0);
        (void)state;
        forbid(half_subscribed);
    }
    pthread_rwlock_unlock(&driver_lock);
}

/* One table for all threads, which a launch searches, and so does the worker. */
static void meet_graph_nodes(bool changes)
{
    static atomic_int users[2];
    users[changes]++;
    usleep(STEP_US);
    forbid(users[true] > 0 && users[false] + users[true] > 1);
    users[changes]--;
}

static void *work(void *semaphore)
{
    while (sem_wait(semaphore) == 0)
        meet_graph_nodes(false);
    return NULL;
}

/* The real one makes two threads too. The second has nothing to do here. */
static void start_workers(void)
{
    for (size_t i = 0; i < sizeof rounds / sizeof *rounds; i++) {
        pthread_t thread;
        forbid(sem_init(&rounds[i], 0, 0) || pthread_create(&thread, NULL, work, &rounds[i]));
    }
}

/* The table is empty until a graph with a condition has been instantiated. */
static void meet_graph(enum fake_call call)
{
    static atomic_bool made_condition, filled;
    if (call == FAKE_GRAPH_CONDITION)
        made_condition = true;
    if (call == FAKE_GRAPH_INSTANTIATE && (made_condition || getenv("FAKE_CONDITIONAL_NODE")))
        filled = true;
    if (filled && call == FAKE_GRAPH_LAUNCH)
        sem_post(&rounds[0]);
    if (filled &&
        (call == FAKE_GRAPH_LAUNCH || call == FAKE_GRAPH_DESTROY || call == FAKE_GRAPH_INSTANTIATE))
        meet_graph_nodes(call != FAKE_GRAPH_LAUNCH);
}

void hazards_enter(enum fake_call call, uint32_t version, bool tracing)
{
    if (!are_on())
        return;
    under_way[entered = call]++;
    forbid(call == FAKE_GRAPH_LAUNCH && tracing && version < VERSION_12_0);
    if (call == FAKE_LAUNCH && version < VERSION_12_8)
        meet_kernel(tracing);
    if (getenv("FAKE_GRAPH_RACE") && tracing)
        meet_graph(call);
    if (call == FAKE_LOAD)
        meet_resources();
    if (call == FAKE_GRAPH_LAUNCH)
        usleep(STEP_US);
}

void hazards_leave(enum fake_call call)
{
    if (entered == call)
        under_way[call]--;
    entered = 0;
}

/* CUPTI has a destructor for each thread that has used it, which must not meet a removal. */
static void end_thread(void *unused)
{
    (void)unused;
    usleep(STEPS * STEP_US);
    subscribing_threads--;
}

void hazards_subscribe(void)
{
    static pthread_mutex_t subscribers = PTHREAD_MUTEX_INITIALIZER;
    static bool has_tables;
    uintptr_t *made = malloc(sizeof *made);
    forbid(!made);
    *made = ALIVE;
    list_entry = made;
    pthread_key_t key;
    if (are_on() && pthread_key_create(&key, end_thread) == 0)
        subscribing_threads += pthread_setspecific(key, &has_tables) == 0;
    if (!are_on() || has_tables)
        return;
    has_tables = true;
    if (getenv("FAKE_GRAPH_RACE"))
        start_workers();
    if (getenv("FAKE_SUBSCRIBE_NEEDS_DRIVER")) {
        pthread_rwlock_wrlock(&driver_lock);
        pthread_rwlock_unlock(&driver_lock);
    }
    pthread_mutex_lock(&subscribers);
    half_subscribed = true;
    usleep(STEPS * STEP_US);
    half_subscribed = false;
    pthread_mutex_unlock(&subscribers);
}

const void *hazards_before_callback(void)
{
    return list_entry;
}

/* It goes on from this subscriber's entry to the next one. */
void hazards_after_callback(const void *subscription, uint32_t version)
{
    const uintptr_t *entry = subscription;
    forbid(are_on() && version >= VERSION_13_2 && entry && *entry != ALIVE);
}

void hazards_unsubscribe(void)
{
    free(atomic_exchange(&list_entry, NULL));
}

bool hazards_disable(uint32_t version)
{
    bool met_copy = false;
    for (int step = 0; are_on() && step < STEPS; step++, usleep(STEP_US)) {
        forbid(under_way[FAKE_LOAD] || under_way[FAKE_MEMSET] ||
               (under_way[FAKE_GRAPH_LAUNCH] && version < VERSION_13_0_1));
        met_copy |= under_way[FAKE_COPY] || under_way[FAKE_DEVICE_COPY];
    }
    return met_copy;
}

void hazards_ask(void)
{
    forbid(finalizing);
}

void hazards_finalize(void)
{
    finalizing = are_on();
    if (getenv("FAKE_SLOW_FINALIZE"))
        usleep(500000);
    for (int step = 0; are_on() && step < STEPS; step++, usleep(STEP_US))
        forbid(subscribing_threads || under_way[FAKE_LOAD] ||
               under_way[FAKE_LAUNCH] > (entered == FAKE_LAUNCH));
    finalizing = false;
}
