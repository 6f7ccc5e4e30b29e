/* The lock is never held across a call to the source. Whichever thread lets go last frees the
 * feed. */
#include "capture/orin/feed.h"

#include <pthread.h>
#include <stdlib.h>

#include "capture/process/own_thread.h"
#include "capture/process/thrift.h"
#include "model/base/clock.h"

#define PERIOD_NS (40 * MS_NS)
#define OPEN_NS (2 * SECOND_NS) /* the GPU may have to be powered on */
#define STOP_NS SECOND_NS

enum {
    WAITING_MOST = 1 << 18,
    /* With more in one reading, the next comes sooner. */
    CROWDED = 512
};

struct feed {
    const struct feed_source *source;
    void *reader;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    bool opened, stopping, finished, abandoned;
    struct feed_status status;
    engine_events waiting;
    struct engine_event dropped; /* what there was no room for */
};

static void release(struct feed *feed)
{
    pthread_mutex_destroy(&feed->lock);
    pthread_cond_destroy(&feed->changed);
    free(feed->waiting.items);
    free(feed->reader);
    free(feed);
}

static bool await(struct feed *feed, const bool *flag, int64_t most_ns)
{
    int64_t until_ns = clock_now_ns() + most_ns;
    struct timespec until = {until_ns / SECOND_NS, until_ns % SECOND_NS};
    pthread_mutex_lock(&feed->lock);
    while (!*flag && pthread_cond_timedwait(&feed->changed, &feed->lock, &until) == 0)
        continue;
    bool raised = *flag;
    pthread_mutex_unlock(&feed->lock);
    return raised;
}

/* Returns whether the feed has been abandoned. */
static bool raise_flag(struct feed *feed, bool *flag)
{
    pthread_mutex_lock(&feed->lock);
    *flag = true;
    bool abandoned = feed->abandoned;
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    return abandoned;
}

static void publish(struct feed *feed, engine_events *seen, const struct feed_status *status)
{
    pthread_mutex_lock(&feed->lock);
    for (size_t i = 0; i < seen->count; i++)
        if (feed->waiting.count >= WAITING_MOST || !ARRAY_PUSH(feed->waiting, seen->items[i]))
            engine_event_widen(&feed->dropped, &seen->items[i]);
    feed->status = *status;
    pthread_mutex_unlock(&feed->lock);
    seen->count = 0;
}

static void *run(void *context)
{
    struct feed *feed = context;
    struct feed_status status = {0};
    engine_events seen = {0};
    feed->source->open(feed->reader, &status);
    publish(feed, &seen, &status);
    raise_flag(feed, &feed->opened);
    for (bool last = false, crowded = true; !last && status.state == FEED_ON;) {
        last = await(feed, &feed->stopping, crowded ? PERIOD_NS : thrift_stretch_ns(PERIOD_NS));
        feed->source->read(feed->reader, last, &seen, &status);
        crowded = seen.count > CROWDED;
        publish(feed, &seen, &status);
    }
    feed->source->close(feed->reader);
    free(seen.items);
    if (raise_flag(feed, &feed->finished))
        release(feed);
    return NULL;
}

struct feed *feed_open(const struct feed_source *source)
{
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return NULL;
    feed->source = source;
    feed->reader = calloc(1, source->reader_bytes);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&feed->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&feed->lock, NULL);
    if (!feed->reader || own_thread_start(&feed->thread, run, feed) != 0) {
        release(feed);
        return NULL;
    }
    await(feed, &feed->opened, OPEN_NS);
    return feed;
}

void feed_take(struct feed *feed, engine_events *seen, struct feed_status *status)
{
    pthread_mutex_lock(&feed->lock);
    *status = feed->status;
    if (seen) {
        engine_events spare = {seen->items, 0, seen->capacity};
        *seen = feed->waiting;
        feed->waiting = spare;
        if (feed->dropped.engines && ARRAY_PUSH(*seen, feed->dropped))
            feed->dropped = (struct engine_event){0};
    }
    pthread_mutex_unlock(&feed->lock);
}

void feed_stop(struct feed *feed)
{
    if (feed->stopping)
        return;
    raise_flag(feed, &feed->stopping);
    await(feed, &feed->finished, STOP_NS);
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    feed_stop(feed);
    pthread_t thread = feed->thread;
    pthread_mutex_lock(&feed->lock);
    bool abandoned = feed->abandoned = !feed->finished;
    pthread_mutex_unlock(&feed->lock);
    if (abandoned) {
        pthread_detach(thread);
        return;
    }
    pthread_join(thread, NULL);
    release(feed);
}
