/* The descriptor is there only for dstop to open through /proc. The agent never reads or writes it,
 * and closes it only in a forked child, where no other thread can have reused the number. */
#include "capture/agent/core/channel.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the numbers that a shell script or a closed standard stream would want. */
enum {
    LOWEST_FD = 200
};

static struct wire_memory *memory;
static int fd = -1;
static struct stat identity;

static int make_memfd(void)
{
    int low = memfd_create(WIRE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, LOWEST_FD);
    if (high >= 0)
        close(low);
    int made = high >= 0 ? high : low;
    /* If the target has closed and reused the number already, this is not an empty memfd. */
    if (made < 0 || fcntl(made, F_GET_SEALS) != 0 || fstat(made, &identity) != 0 ||
        identity.st_size != 0)
        return -1;
    if (fchmod(made, 0600) == 0 && ftruncate(made, WIRE_BYTES) == 0 &&
        fcntl(made, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return made;
    close(made);
    return -1;
}

/* Mapped closed and unlocked first, or a target that called mlockall would have all of it filled.
 * It is then moved into place in one step, because a late writer may still hold a pointer. */
static bool map(int flags, int source)
{
    void *made = mmap(NULL, WIRE_BYTES, PROT_NONE, flags | MAP_NORESERVE, source, 0);
    if (made == MAP_FAILED)
        return false;
    munlock(made, WIRE_BYTES);
    madvise(made, WIRE_BYTES, MADV_DONTDUMP);
    if (mprotect(made, WIRE_BYTES, PROT_READ | PROT_WRITE) != 0 ||
        (memory && mremap(made, WIRE_BYTES, WIRE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, memory) ==
                       MAP_FAILED)) {
        munmap(made, WIRE_BYTES);
        return false;
    }
    memory = memory ? memory : made;
    return true;
}

struct wire_memory *channel_open(void)
{
    /* Growing a file past this limit raises SIGXFSZ. */
    struct rlimit limit;
    if ((getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < WIRE_BYTES) ||
        (fd = make_memfd()) < 0)
        return NULL;
    if (!map(MAP_SHARED, fd)) {
        close(fd);
        fd = -1;
        return NULL;
    }
    struct wire_hello *hello = &memory->control.hello;
    hello->version = WIRE_VERSION;
    hello->pid = getpid();
    snprintf(hello->release, sizeof hello->release, "%s", DSTOP_VERSION);
    hello->magic = WIRE_MAGIC;
    return memory;
}

bool channel_reachable(void)
{
    struct stat now;
    return fd >= 0 && fstat(fd, &now) == 0 && now.st_ino == identity.st_ino &&
           now.st_dev == identity.st_dev;
}

void channel_after_fork(void)
{
    if (channel_reachable())
        close(fd);
    fd = -1;
    if (memory && !map(MAP_PRIVATE | MAP_ANONYMOUS, -1)) {
        munmap(memory, WIRE_BYTES);
        memory = NULL;
    }
}
