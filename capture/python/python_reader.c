/* Stacks are read at every tick. Names are read a few times a second, and soon after a thread has
 * appeared, since it may not stay. */
#include "capture/python/python_reader.h"

#include <stdlib.h>

#include "capture/process/thrift.h"
#include "capture/python/python_threads.h"
#include "capture/python/python_ticker.h"
#include "model/base/clock.h"

enum {
    NAMES_NS = 250 * MS_NS,
    /* For a young process, which may be about to become a worker, and around a new thread. */
    EAGER_NAMES_NS = 20 * MS_NS,
    EAGER_NS = 60 * MS_NS
};

struct python_reader {
    struct python_runtime runtime;
    struct python_ticking ticking;
    pthread_mutex_t lock; /* of all below */
    struct python_tids *tids;
    struct python_threads *threads; /* NULL without stacks */
    struct python_memory *names_memory;
    int64_t named_ns, eager_until_ns;
    struct python_findings findings;
};

static void read_process(struct python_reader *reader, int64_t period_ns)
{
    struct python_findings *findings = &reader->findings;
    enum python_sampling sampling = PYTHON_SAMPLED;
    if (reader->threads && !python_batch_is_full(&findings->batch))
        sampling = python_threads_sample(reader->threads, period_ns, &findings->batch);
    findings->unreadable = sampling == PYTHON_UNREADABLE;
    int64_t now_ns = clock_now_ns();
    if (sampling == PYTHON_SAMPLED_NEWCOMER)
        reader->eager_until_ns = now_ns + EAGER_NS;
    int64_t every_ns =
        now_ns < reader->eager_until_ns ? EAGER_NAMES_NS : thrift_stretch_ns(NAMES_NS);
    /* Names that have not been taken may be all that is left of a brief thread. */
    if (findings->unreadable || findings->has_new_names || now_ns - reader->named_ns < every_ns)
        return;
    struct python_view view = {&reader->runtime, reader->names_memory};
    findings->unreadable = !python_names_read(&findings->names, view, reader->tids);
    findings->has_new_names = true;
    reader->named_ns = now_ns;
}

static void tick(void *context, int64_t period_ns)
{
    struct python_reader *reader = context;
    pthread_mutex_lock(&reader->lock);
    if (!reader->findings.unreadable)
        read_process(reader, period_ns);
    pthread_mutex_unlock(&reader->lock);
}

struct python_reader *python_reader_open(int32_t pid, const struct python_runtime *runtime,
                                         bool stacks)
{
    struct python_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    *reader = (struct python_reader){.runtime = *runtime,
                                     .ticking = {tick, reader, NULL},
                                     .tids = python_tids_open(pid),
                                     .names_memory = python_memory_open(pid)};
    pthread_mutex_init(&reader->lock, NULL);
    if (stacks)
        reader->threads = python_threads_open(pid, &reader->runtime, reader->tids);
    /* The first read is the longest, and the caller has new processes waiting for it. */
    if (reader->tids && reader->names_memory && (reader->threads || !stacks) &&
        python_ticker_add(&reader->ticking))
        return reader;
    python_reader_close(reader);
    return NULL;
}

struct python_findings *python_reader_borrow(struct python_reader *reader)
{
    return pthread_mutex_trylock(&reader->lock) == 0 ? &reader->findings : NULL;
}

void python_reader_return(struct python_reader *reader)
{
    pthread_mutex_unlock(&reader->lock);
}

struct python_findings *python_reader_stop(struct python_reader *reader)
{
    python_ticker_remove(&reader->ticking);
    return &reader->findings;
}

void python_reader_close(struct python_reader *reader)
{
    python_threads_close(reader->threads);
    python_tids_close(reader->tids);
    python_memory_close(reader->names_memory);
    python_batch_release(&reader->findings.batch);
    free(reader->findings.names.threads.items);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}
