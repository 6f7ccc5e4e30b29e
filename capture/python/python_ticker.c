/* Ticks come at uneven times, so that they do not fall in step with a frame rate. They grow rarer
 * where so many threads are read that they would take more than a tenth of a core. */
#include "capture/python/python_ticker.h"

#include <pthread.h>
#include <stdlib.h>

#include "capture/process/own_thread.h"
#include "capture/process/thrift.h"
#include "model/base/clock.h"

enum {
    COST_TICKS = 32 /* over which the cost is measured */
};

/* The period is the cost of a tick times a factor, within two bounds. */
struct tick_rate {
    int64_t least_ns, most_ns, cost_factor;
};

static const struct tick_rate usual_rate = {PYTHON_TICK_NS, 200 * MS_NS, 10};
/* Even at its slowest, a stall of 200 ms gets two samples or more. */
static const struct tick_rate thrifty_rate = {40 * MS_NS, 60 * MS_NS, 250};

/* The lock is not held during a read, which can wait for the target's own use of its mappings. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t emptied, ticked;
    pthread_t thread;
    struct python_ticking *first, *current, *next;
} ticker = {.lock = PTHREAD_MUTEX_INITIALIZER,
            .emptied = PTHREAD_COND_INITIALIZER,
            .ticked = PTHREAD_COND_INITIALIZER};

static void tick_all(int64_t period_ns)
{
    for (ticker.current = ticker.first; ticker.current; ticker.current = ticker.next) {
        const struct python_ticking *current = ticker.current;
        ticker.next = current->next;
        pthread_mutex_unlock(&ticker.lock);
        current->tick(current->context, period_ns);
        pthread_mutex_lock(&ticker.lock);
        pthread_cond_signal(&ticker.ticked);
    }
}

static void wait_until(int64_t due_ns)
{
    const struct timespec due = {due_ns / SECOND_NS, due_ns % SECOND_NS};
    while (ticker.first &&
           pthread_cond_clockwait(&ticker.emptied, &ticker.lock, CLOCK_MONOTONIC, &due) == 0) {
    }
}

static void *run(void *unused)
{
    const struct tick_rate *rate = thrift_is_on() ? &thrifty_rate : &usual_rate;
    unsigned short seed[3] = {1, 2, 3};
    int64_t period_ns = rate->least_ns, due_ns = clock_now_ns(), spent_ns = 0;
    pthread_mutex_lock(&ticker.lock);
    for (uint64_t ticks = 1; ticker.first; ticks++) {
        tick_all(period_ns);
        if (ticks % COST_TICKS == 0) {
            int64_t before_ns = spent_ns;
            spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
            period_ns = (spent_ns - before_ns) * rate->cost_factor / COST_TICKS;
            period_ns = min_ns(max_ns(period_ns, rate->least_ns), rate->most_ns);
        }
        due_ns += period_ns / 2 + nrand48(seed) % period_ns;
        due_ns = max_ns(due_ns, clock_now_ns() + period_ns / 4);
        wait_until(due_ns);
    }
    pthread_mutex_unlock(&ticker.lock);
    return unused;
}

bool python_ticker_add(struct python_ticking *ticking)
{
    pthread_mutex_lock(&ticker.lock);
    bool runs = ticker.first || own_thread_start(&ticker.thread, run, NULL) == 0;
    if (runs) {
        ticking->next = ticker.first;
        ticker.first = ticking;
    }
    pthread_mutex_unlock(&ticker.lock);
    return runs;
}

void python_ticker_remove(struct python_ticking *ticking)
{
    pthread_mutex_lock(&ticker.lock);
    struct python_ticking **link = &ticker.first;
    while (*link != ticking)
        link = &(*link)->next;
    *link = ticking->next;
    if (ticker.next == ticking)
        ticker.next = ticking->next;
    while (ticker.current == ticking)
        pthread_cond_wait(&ticker.ticked, &ticker.lock);
    bool was_last = !ticker.first;
    pthread_mutex_unlock(&ticker.lock);
    if (was_last) {
        pthread_cond_signal(&ticker.emptied);
        pthread_join(ticker.thread, NULL);
    }
}
