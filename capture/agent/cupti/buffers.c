/* CUPTI puts a record into a buffer when the work is launched, and an ordinary flush holds a buffer
 * back until all its work has finished. So everything launched before the oldest buffer that is
 * still out, and not empty, has arrived: that is the watermark. No CUPTI call that can wait is made
 * under a lock of ours. */
#include "capture/agent/cupti/buffers.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/agent/core/writer.h"
#include "capture/agent/cupti/activity.h"

enum {
    /* Each change of buffer stalls a launch, and so does clearing a large one. So only a process
     * that fills them is lent whole ones. */
    BUFFER_BYTES = 1024 * 1024,
    PART_BYTES = BUFFER_BYTES / 4,
    RETIRED_WHOLE = 8 /* the newest; the others give their pages back */
};

struct buffer {
    struct buffer *next;
    int64_t since_ns; /* it held no record before this */
    _Alignas(16) uint8_t bytes[BUFFER_BYTES];
};

static const struct abi_functions *api;
/* Apart, so that a launching thread never waits for a buffer to be read. */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *lent, *spares;
/* A flush can take a buffer from under a launch that has its place there, and that launch still
 * writes its record. So a window's buffers are lent again only when the next window has ended. */
static struct buffer *retired, *rested;
static pthread_mutex_t reading_lock = PTHREAD_MUTEX_INITIALIZER;
static struct wire_status *_Atomic window;
static atomic_bool ending, busy;

/* Never unmapped. From malloc they would pile up in the arena of each thread that launches. */
static struct buffer *take_buffer(void)
{
    struct buffer **list = spares ? &spares : &rested, *buffer = *list;
    if (buffer) {
        *list = buffer->next;
        return buffer;
    }
    buffer = mmap(NULL, sizeof *buffer, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        return NULL;
    munlock(buffer, sizeof *buffer); /* under mlockall it could not give its pages back */
    return buffer;
}

static void lend(uint8_t **bytes, size_t *size, size_t *most_records)
{
    int saved = errno;
    pthread_mutex_lock(&lists_lock);
    struct buffer *buffer = take_buffer();
    if (buffer) {
        memset(buffer->bytes, 0, sizeof(uint64_t));
        buffer->since_ns = timing_now_ns();
        buffer->next = lent;
        lent = buffer;
    }
    pthread_mutex_unlock(&lists_lock);
    *bytes = buffer ? buffer->bytes : NULL;
    *size = !buffer ? 0 : busy ? BUFFER_BYTES : PART_BYTES;
    *most_records = 0;
    errno = saved;
}

/* Where the list points at the buffer. It is at the end for one that another profiler lent. */
static struct buffer **find_lent(const uint8_t *bytes)
{
    struct buffer **at = &lent;
    while (*at && (*at)->bytes != bytes)
        at = &(*at)->next;
    return at;
}

static void read_records(uint8_t *bytes, size_t used, int64_t since_ns)
{
    pthread_mutex_lock(&reading_lock);
    struct wire_status *status = window;
    if (status)
        activity_read_clock();
    for (const void *record = NULL; status && api->next_record(bytes, used, &record) == 0;)
        if (!activity_write(record, since_ns))
            atomic_fetch_add(ending ? &status->unfinished : &status->gpu_dropped, 1);
    pthread_mutex_unlock(&reading_lock);
}

static void take_back(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    int saved = errno;
    pthread_mutex_lock(&lists_lock);
    struct buffer *buffer = *find_lent(bytes);
    int64_t since_ns = buffer ? buffer->since_ns : 0;
    pthread_mutex_unlock(&lists_lock);
    if (!buffer)
        return;
    busy = used > PART_BYTES / 2;
    read_records(bytes, used, since_ns);
    pthread_mutex_lock(&lists_lock);
    *find_lent(bytes) = buffer->next;
    buffer->next = spares;
    spares = buffer;
    pthread_mutex_unlock(&lists_lock);
    errno = saved;
}

int buffers_begin(const struct abi_functions *cupti, uint32_t version, struct wire_status *status)
{
    api = cupti;
    pthread_mutex_lock(&reading_lock);
    activity_begin(cupti, version);
    ending = busy = false;
    window = status;
    pthread_mutex_unlock(&reading_lock);
    return api->register_buffers(lend, take_back);
}

static void count_dropped(void)
{
    size_t dropped = 0;
    if (api->count_dropped(NULL, 0, &dropped) == 0)
        atomic_fetch_add(&window->gpu_dropped, dropped);
}

int64_t buffers_flush(void)
{
    int64_t began_ns = timing_now_ns(), until_ns = began_ns;
    api->flush(0);
    count_dropped();
    pthread_mutex_lock(&lists_lock);
    for (struct buffer *buffer = lent; buffer; buffer = buffer->next) {
        bool empty = __atomic_load_n((uint32_t *)buffer->bytes, __ATOMIC_RELAXED) == 0;
        if (empty && buffer->since_ns < began_ns)
            buffer->since_ns = began_ns;
        if (buffer->since_ns < until_ns)
            until_ns = buffer->since_ns;
    }
    pthread_mutex_unlock(&lists_lock);
    return until_ns;
}

static void release_pages(struct buffer *buffer)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    madvise((uint8_t *)buffer + page_bytes, sizeof *buffer - page_bytes, MADV_DONTNEED);
}

static void retire_spares(void)
{
    struct buffer **end = &retired;
    for (; *end; end = &(*end)->next)
        release_pages(*end);
    pthread_mutex_lock(&lists_lock);
    *end = rested;
    rested = retired;
    retired = spares;
    spares = NULL;
    pthread_mutex_unlock(&lists_lock);
    size_t count = 0;
    for (struct buffer *buffer = retired; buffer; buffer = buffer->next)
        if (++count > RETIRED_WHOLE)
            release_pages(buffer);
}

void buffers_end(void)
{
    ending = true;
    api->flush(ABI_FLUSH_FORCED);
    count_dropped();
    pthread_mutex_lock(&reading_lock);
    window = NULL;
    pthread_mutex_unlock(&reading_lock);
    retire_spares();
}
