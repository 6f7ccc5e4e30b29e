/* Two of CUPTI's steps crash a program whose threads are already in CUDA:
 * - cuptiSubscribe marks its tables as ready before it allocates them. A launch reads them, and so
 *   does each step of loading a module or building a graph. All of those first take a mutex or ask
 *   for the thread's state, so that is where others are held.
 * - Before 12.8, while kernels are not traced, each new one goes into a table of the context under
 *   the mutex of its module alone, and two models can write that table at once. The entry begins
 *   with a strdup of the name and ends with that mutex's release, so one lock is held between them.
 * Both waits lapse, so a libcupti that does otherwise is only delayed. */
#include "capture/agent/cupti/locking.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "capture/agent/core/timing.h"
#include "capture/agent/cupti/abi.h"

enum {
    DRAIN_MS = 1, /* for a thread that has just passed the place of the hold */
    EXCLUDE_MS = 20,
    MOST_RENEWALS = 4,
    TABLE_WAIT_MS = 20,
};

static _Atomic pthread_t subscriber, table_writer;
static _Atomic int64_t excluded_ns; /* since when; 0 for not at all */
static int renewals;

static void exclude_others(void)
{
    int saved = errno;
    excluded_ns = timing_now_ns();
    timing_sleep(DRAIN_MS);
    errno = saved;
}

static void await_admission(void)
{
    if (!excluded_ns || subscriber == pthread_self())
        return;
    int saved = errno;
    for (int64_t since_ns; (since_ns = excluded_ns) && timing_pause(since_ns, EXCLUDE_MS);)
        continue;
    errno = saved;
}

/* The hold can lapse while the subscriber waits for a core or for a held thread. It makes the
 * tables straight after it gets a mutex, so it renews the hold there. */
static int lock_mutex(pthread_mutex_t *mutex)
{
    await_admission();
    int code = pthread_mutex_lock(mutex);
    if (excluded_ns && subscriber == pthread_self() && renewals < MOST_RENEWALS &&
        timing_now_ns() - excluded_ns > EXCLUDE_MS * TIMING_MS_NS / 2) {
        renewals++;
        exclude_others();
    }
    return code;
}

static void *get_thread_state(pthread_key_t key)
{
    await_admission();
    return pthread_getspecific(key);
}

/* A writer that stays too long has called strdup for something else, and is replaced. */
static void lock_table(void)
{
    pthread_t self = pthread_self(), awaited = 0;
    int64_t since_ns = 0;
    for (pthread_t found; (found = table_writer) != self;) {
        if (found != awaited)
            since_ns = timing_now_ns();
        awaited = found;
        if (!found || !timing_pause(since_ns, TABLE_WAIT_MS))
            atomic_compare_exchange_strong(&table_writer, &found, self);
    }
}

static char *copy_name(const char *name)
{
    int saved = errno;
    lock_table();
    errno = saved;
    return strdup(name);
}

static int unlock_mutex(pthread_mutex_t *mutex)
{
    pthread_t found = table_writer;
    if (found && found == pthread_self())
        atomic_compare_exchange_strong(&table_writer, &found, 0);
    return pthread_mutex_unlock(mutex);
}

void locking_install(struct module *libcupti, uint32_t version)
{
    static const struct redirect for_subscription[] = {
        {"pthread_mutex_lock", MODULE_ANY, lock_mutex, false},
        {"pthread_getspecific", MODULE_ANY, get_thread_state, false},
    };
    static const struct redirect for_table[] = {
        {"pthread_mutex_unlock", MODULE_ANY, unlock_mutex, false},
        {"strdup", MODULE_ANY, copy_name, false},
    };
    module_redirect(libcupti, for_subscription, sizeof for_subscription / sizeof *for_subscription);
    if (version < ABI_VERSION_12_8)
        module_redirect(libcupti, for_table, sizeof for_table / sizeof *for_table);
}

void locking_exclude_others(void)
{
    subscriber = pthread_self();
    renewals = 0;
    exclude_others();
}

void locking_admit_others(void)
{
    excluded_ns = 0;
}
