/* The descriptor is there only for dstop to open through /proc. The agent never reads or writes it,
 * and closes it only while it still is what the agent made. */
#include "capture/agent/core/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "capture/agent/core/self.h"
#include "capture/agent/core/writer.h"

enum {
    /* Clear of the standard streams and of inherited sockets, yet within the table that every
     * process starts with: growing that stalls all its threads. */
    LOWEST_FD = 48,
    ROOM_SHARE = 16, /* a pool takes at most this part of the addresses that a limit leaves */
    BARRIER_MS = 10,
    WRITERS_WAIT_MS = 100,
};

struct mapping {
    struct wire_memory *memory;
    size_t size_bytes;
};

static struct mapping current, retired; /* a writer has not let go of the second */
static int fd = -1;
static struct stat identity;

static size_t choose_block_count(void)
{
    struct rlimit addresses, file;
    struct self_status status;
    uint64_t most_bytes = UINT64_MAX;
    if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) {
        self_read_thread(&status);
        most_bytes = addresses.rlim_cur > status.size_bytes
                         ? (addresses.rlim_cur - status.size_bytes) / ROOM_SHARE
                         : 0;
    }
    /* Growing a file past this limit raises SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &file) == 0 && file.rlim_cur < most_bytes)
        most_bytes = file.rlim_cur;
    size_t count = WIRE_MOST_BLOCKS;
    while (count > 0 && wire_size_bytes(count) > most_bytes)
        count -= WIRE_LEAST_BLOCKS;
    return count;
}

bool channel_reachable(void)
{
    struct stat now;
    return fd >= 0 && fstat(fd, &now) == 0 && now.st_ino == identity.st_ino &&
           now.st_dev == identity.st_dev;
}

static void close_descriptor(void)
{
    int saved = errno;
    if (channel_reachable())
        self_close(fd);
    fd = -1;
    errno = saved;
}

static bool make_memfd(size_t size_bytes)
{
    int low = memfd_create(WIRE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (low < 0)
        return false;
    int high = fcntl(low, F_DUPFD_CLOEXEC, LOWEST_FD);
    if (high >= 0)
        self_close(low);
    int made = high >= 0 ? high : low;
    /* If the target has closed and reused the number already, this is not an empty memfd. */
    errno = EBADF;
    if (fcntl(made, F_GET_SEALS) != 0 || fstat(made, &identity) != 0 || identity.st_size != 0)
        return false;
    fd = made;
    return fchmod(fd, 0600) == 0 && ftruncate(fd, (off_t)size_bytes) == 0 &&
           fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

/* Mapped closed and unlocked first, or mlockall in the target would fill all of it. */
static struct wire_memory *map(size_t size_bytes)
{
    void *made = mmap(NULL, size_bytes, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (made == MAP_FAILED)
        return NULL;
    munlock(made, size_bytes);
    madvise(made, size_bytes, MADV_DONTDUMP);
    madvise(made, size_bytes, MADV_DONTFORK);
    if (mprotect(made, size_bytes, PROT_READ | PROT_WRITE) == 0)
        return made;
    munmap(made, size_bytes);
    return NULL;
}

struct wire_control *channel_open(uint32_t abilities)
{
    struct wire_memory *memory = NULL;
    size_t count = choose_block_count();
    errno = ENOMEM;
    /* A limit on locked memory shows only by trying. */
    while (count > 0 && (errno == ENOMEM || errno == EAGAIN)) {
        if (make_memfd(wire_size_bytes(count)) && (memory = map(wire_size_bytes(count))))
            break;
        close_descriptor();
        count = count / 4 / WIRE_LEAST_BLOCKS * WIRE_LEAST_BLOCKS;
    }
    if (!memory)
        return NULL;
    current = (struct mapping){memory, wire_size_bytes(count)};
    writer_open(memory, count);
    struct wire_hello *hello = &memory->control.hello;
    memory->control.abilities = abilities;
    hello->version = WIRE_VERSION;
    hello->pid = gate.pid;
    memcpy(hello->release, DSTOP_VERSION, sizeof DSTOP_VERSION);
    hello->magic = WIRE_MAGIC;
    return &memory->control;
}

/* Writers use no fence, so the kernel is asked for one on every core. Where it has none to give,
 * time does the same: no store stays unseen for milliseconds. */
static void await_writers(const struct wire_memory *memory)
{
    int64_t since_ns = timing_now_ns();
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0) != 0)
        while (timing_pause(since_ns, BARRIER_MS))
            continue;
    while (threads_hold(memory) && timing_pause(since_ns, WRITERS_WAIT_MS))
        continue;
}

void channel_close(bool discard)
{
    struct mapping closing = current;
    writer_close();
    await_writers(closing.memory);
    if (discard)
        madvise(closing.memory->blocks, closing.size_bytes - WIRE_CONTROL_BYTES, MADV_REMOVE);
    close_descriptor();
    closing.memory->control.status.stage = WIRE_GONE;
    current.memory = NULL;
    if (retired.memory && !threads_hold(retired.memory)) {
        munmap(retired.memory, retired.size_bytes);
        retired.memory = NULL;
    }
    if (threads_hold(closing.memory))
        retired = closing;
    else
        munmap(closing.memory, closing.size_bytes);
}

void channel_after_fork(void)
{
    /* A fork from a signal handler returns into the record that the signal interrupted. */
    const struct thread_state *own = pthread_getspecific(threads_key);
    if (own && current.memory &&
        (own->host.held == current.memory || own->gpu.held == current.memory))
        (void)mmap(current.memory, current.size_bytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    close_descriptor();
    current.memory = retired.memory = NULL;
}
