/* Finds an agent's memfd among the target's descriptors. The kernel lets only the target's own
 * user, or root, open it, and its seals keep the target from shrinking it under dstop. */
#include "capture/session/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/base/clock.h"
#include "capture/process/proc.h"

struct link {
    int32_t pid, target_fd;
    int fd;
    ino_t inode;
    struct wire_memory *memory;
    bool claimed;
    int64_t offset_ns;
    struct pool pool;
};

static bool is_memfd(const char *path, const char *name)
{
    char target[96] = "", wanted[96];
    snprintf(wanted, sizeof wanted, "/memfd:%s (deleted)", name);
    return readlink(path, target, sizeof target - 1) > 0 && strcmp(target, wanted) == 0;
}

/* The target can swap the descriptor at any moment, so it is pinned and checked before it is really
 * opened: root must not be led into opening a device. */
static int open_memfd(int32_t pid, int32_t target_fd, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, target_fd);
    errno = 0;
    int pinned = is_memfd(path, name) ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (pinned < 0)
        return -1;
    snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    struct stat status;
    int fd = fstat(pinned, &status) == 0 && S_ISREG(status.st_mode) && is_memfd(path, name)
                 ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    close(pinned);
    if (fd >= 0 && fcntl(fd, F_GET_SEALS) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static int64_t namespace_offset_ns(int32_t pid)
{
    char text[256];
    proc_read(text, sizeof text, "/proc/%d/timens_offsets", pid);
    char *at = strstr(text, "monotonic");
    if (!at)
        return 0;
    int64_t seconds = strtoll(at + strlen("monotonic"), &at, 10);
    return seconds * SECOND_NS + strtoll(at, NULL, 10);
}

static enum link_result greet(struct link *link, struct error *error)
{
    struct wire_hello hello;
    struct stat status;
    /* A child holds its parent's memfd for an instant after a fork. */
    if (pread(link->fd, &hello, sizeof hello, 0) != sizeof hello || hello.magic != WIRE_MAGIC ||
        hello.pid != proc_inner_id(link->pid, link->pid))
        return LINK_ABSENT;
    if (hello.version != WIRE_VERSION) {
        error_set(error,
                  "process %d holds the agent of dstop %.*s, which this dstop (" DSTOP_VERSION
                  ") cannot drive and will not replace. Use that release, or restart the process",
                  link->pid, (int)sizeof hello.release, hello.release);
        return LINK_FOREIGN;
    }
    if (!(fcntl(link->fd, F_GET_SEALS) & F_SEAL_SHRINK) || fstat(link->fd, &status) != 0 ||
        status.st_size < (off_t)wire_size_bytes(WIRE_LEAST_BLOCKS))
        return LINK_ABSENT;
    size_t count = (size_t)(status.st_size - WIRE_CONTROL_BYTES) / WIRE_BLOCK_BYTES;
    link->pool.block_count = (uint32_t)(count < WIRE_MOST_BLOCKS ? count : WIRE_MOST_BLOCKS);
    /* A record lock, unlike flock, is not shared with a child that dstop forks. */
    if (fcntl(link->fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
        (errno == EAGAIN || errno == EACCES)) {
        error_set(error, "another dstop is recording process %d. Wait for it, or quit it",
                  link->pid);
        return LINK_HELD;
    }
    void *memory = mmap(NULL, wire_size_bytes(link->pool.block_count), PROT_READ | PROT_WRITE,
                        MAP_SHARED, link->fd, 0);
    if (memory == MAP_FAILED) {
        error_set(error,
                  "dstop has no memory for the %zu MiB that it shares with process %d: %s. Raise "
                  "its own limit with: ulimit -v unlimited",
                  wire_size_bytes(link->pool.block_count) >> 20, link->pid, strerror(errno));
        return LINK_FAILED;
    }
    link->memory = memory;
    link->inode = status.st_ino;
    link->offset_ns = namespace_offset_ns(getpid()) - namespace_offset_ns(link->pid);
    return LINK_OK;
}

enum link_result link_open(int32_t pid, struct link **result, struct error *error)
{
    proc_ids descriptors = {0};
    bool denied = !proc_descriptors(pid, &descriptors) && errno == EACCES;
    enum link_result found = LINK_ABSENT;
    for (size_t i = descriptors.count; found == LINK_ABSENT && !denied && i-- > 0;) {
        int fd = open_memfd(pid, descriptors.items[i], WIRE_MEMFD_NAME);
        denied = fd < 0 && errno == EACCES;
        struct link *link = fd < 0 ? NULL : calloc(1, sizeof *link);
        if (link) {
            link->pid = pid;
            link->target_fd = descriptors.items[i];
            link->fd = fd;
            found = greet(link, error);
        }
        if (found == LINK_OK) {
            *result = link;
        } else if (fd >= 0) {
            close(fd);
            free(link);
        }
    }
    free(descriptors.items);
    if (denied)
        error_set(error, "no right to look into process %d. Run: sudo dstop -p %d", pid, pid);
    return denied ? LINK_DENIED : found;
}

void link_close(struct link *link)
{
    if (!link)
        return;
    if (link->claimed)
        link_end(link);
    munmap(link->memory, wire_size_bytes(link->pool.block_count));
    close(link->fd);
    free(link);
}

struct search {
    uint64_t inode;
    bool any, ours;
};

static bool note_memory(const struct proc_mapping *mapping, void *context)
{
    struct search *search = context;
    search->any = true;
    search->ours = mapping->inode == search->inode && strstr(mapping->path, WIRE_MEMFD_NAME);
    return !search->ours;
}

bool link_current(const struct link *link)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", link->pid, link->target_fd);
    if (stat(path, &status) == 0 && status.st_ino == link->inode)
        return true;
    /* No mappings at all means that it is exiting, or has dropped out of our sight. */
    struct search search = {.inode = link->inode};
    proc_mappings(link->pid, note_memory, &search);
    return search.ours || !search.any;
}

bool link_spent(const struct link *link)
{
    const struct wire_control *control = &link->memory->control;
    return control->request.stage != WIRE_WAITING || control->status.stage != WIRE_WAITING;
}

uint32_t link_abilities(const struct link *link)
{
    return link->memory->control.abilities;
}

void link_begin(struct link *link, uint32_t sources, bool keep_cupti)
{
    struct wire_request *request = &link->memory->control.request;
    link->claimed = true;
    request->sources = sources;
    request->keep_cupti = keep_cupti;
    request->stage = WIRE_OPEN;
}

void link_end(struct link *link)
{
    link->memory->control.request.stage = WIRE_CLOSED;
}

const struct wire_status *link_status(const struct link *link)
{
    return &link->memory->control.status;
}

void link_answer(struct link *link, enum wire_answer answer, const char *path)
{
    struct wire_request *request = &link->memory->control.request;
    snprintf(request->cupti_path, sizeof request->cupti_path, "%s", path);
    request->answer = answer;
}

bool link_lend(struct link *link, const char *path, struct error *error)
{
    int to = open_memfd(link->pid, link_status(link)->lend_fd, WIRE_LEND_NAME);
    int from = to < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    ssize_t copied = -1;
    while (from >= 0 && (copied = sendfile(to, from, NULL, 1 << 24)) > 0) {
    }
    if (copied < 0)
        error_set(error, "cannot lend %s to process %d: %s. Mount it into the container", path,
                  link->pid, strerror(errno));
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    return copied == 0;
}

int64_t link_clock_offset_ns(const struct link *link)
{
    return link->offset_ns;
}

void link_beat(struct link *link)
{
    link->memory->control.request.heartbeat++;
}

/* 0 stays 0, and nothing can lie in the future. */
static int64_t our_time_ns(const struct link *link, int64_t theirs_ns)
{
    if (theirs_ns <= 0 || theirs_ns > TIME_MAX / 2)
        return 0;
    return min_ns(theirs_ns + link->offset_ns, clock_now_ns());
}

struct link_batch *link_read(struct link *link)
{
    struct link_batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return NULL;
    const struct wire_status *status = link_status(link);
    batch->read_ns = clock_now_ns();
    batch->closed = status->stage >= WIRE_CLOSED;
    batch->cupti = status->cupti;
    batch->ranges_from_ns = our_time_ns(link, status->ranges_from_ns);
    batch->elements_from_ns = our_time_ns(link, status->elements_from_ns);
    batch->until_ns = our_time_ns(link, status->until_ns);
    batch->gpu_from_ns = our_time_ns(link, status->gpu_from_ns);
    batch->gpu_until_ns = our_time_ns(link, status->gpu_until_ns);
    batch->dropped = status->dropped;
    batch->gpu_dropped = status->gpu_dropped;
    batch->unfinished = status->unfinished;
    /* An agent whose lease has lapsed empties the pool, perhaps during this very read. */
    if (!(status->flags & WIRE_FLAG_LEASE_LAPSED))
        pool_read(&link->pool, link->memory, &batch->records);
    batch->flags = status->flags;
    if (batch->flags & WIRE_FLAG_LEASE_LAPSED)
        batch->records.count = 0;
    return batch;
}

void link_free_batch(struct link_batch *batch)
{
    free(batch->records.items);
    free(batch);
}
