/* When too much is waiting the thread stops reading; the pools then fill, and count their losses.
 */
#include "capture/session/drain.h"

#include <pthread.h>
#include <stdlib.h>

#include "capture/process/own_thread.h"
#include "capture/process/thrift.h"
#include "model/base/clock.h"

enum {
    PERIOD_MS = 20,
    MAX_WAITING_BYTES = 256 << 20
};

struct queue {
    struct connection *connection;
    struct connection_batch *first, *last;
};

struct drain {
    pthread_t thread;
    pthread_mutex_t lock;
    atomic_bool stopping;
    ARRAY(struct queue) queues;
    size_t waiting_bytes;
};

static size_t batch_bytes(const struct connection_batch *batch)
{
    return sizeof *batch + batch->records.count;
}

static void read_queue(struct drain *drain, struct queue *queue)
{
    struct connection_batch *batch = connection_read(queue->connection);
    if (!batch)
        return;
    *(queue->last ? &queue->last->next : &queue->first) = batch;
    queue->last = batch;
    drain->waiting_bytes += batch_bytes(batch);
}

static void *run(void *context)
{
    struct drain *drain = context;
    for (; !drain->stopping; clock_sleep_ns(thrift_stretch_ns(PERIOD_MS * MS_NS))) {
        pthread_mutex_lock(&drain->lock);
        for (size_t i = 0; i < drain->queues.count; i++) {
            connection_renew_lease(drain->queues.items[i].connection);
            if (drain->waiting_bytes < MAX_WAITING_BYTES)
                read_queue(drain, &drain->queues.items[i]);
        }
        pthread_mutex_unlock(&drain->lock);
    }
    return NULL;
}

struct drain *drain_open(void)
{
    struct drain *drain = calloc(1, sizeof *drain);
    if (!drain)
        return NULL;
    pthread_mutex_init(&drain->lock, NULL);
    if (own_thread_start(&drain->thread, run, drain) == 0)
        return drain;
    free(drain);
    return NULL;
}

void drain_close(struct drain *drain)
{
    if (!drain)
        return;
    drain->stopping = true;
    pthread_join(drain->thread, NULL);
    free(drain->queues.items);
    free(drain);
}

bool drain_add(struct drain *drain, struct connection *connection)
{
    pthread_mutex_lock(&drain->lock);
    bool added = ARRAY_PUSH(drain->queues, (struct queue){.connection = connection});
    pthread_mutex_unlock(&drain->lock);
    return added;
}

struct connection_batch *drain_take(struct drain *drain, struct connection *connection, bool last)
{
    struct connection_batch *batches = NULL;
    pthread_mutex_lock(&drain->lock);
    for (size_t i = 0; i < drain->queues.count; i++) {
        struct queue *queue = &drain->queues.items[i];
        if (queue->connection != connection)
            continue;
        if (last)
            read_queue(drain, queue);
        batches = queue->first;
        *queue = last ? drain->queues.items[--drain->queues.count]
                      : (struct queue){.connection = connection};
        break;
    }
    for (const struct connection_batch *batch = batches; batch; batch = batch->next)
        drain->waiting_bytes -= batch_bytes(batch);
    pthread_mutex_unlock(&drain->lock);
    return batches;
}
