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

#include "capture/process/proc.h"
#include "capture/process/thrift.h"
#include "model/base/clock.h"

enum {
    BEATS_BEFORE_REST = 15,
    THRIFTY_REST_MS = 25
};

struct connection {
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

static enum connection_result greet(struct connection *connection, struct error *error)
{
    struct wire_hello hello;
    struct stat status;
    /* A child holds its parent's memfd for an instant after a fork. */
    if (pread(connection->fd, &hello, sizeof hello, 0) != sizeof hello ||
        hello.magic != WIRE_MAGIC || hello.pid != proc_inner_id(connection->pid, connection->pid))
        return CONNECTION_ABSENT;
    if (hello.version != WIRE_VERSION) {
        error_set(error,
                  "process %d holds the agent of dstop %.*s, which this dstop (" DSTOP_VERSION
                  ") cannot drive and will not replace. Use that release, or restart the process",
                  connection->pid, (int)sizeof hello.release, hello.release);
        return CONNECTION_FOREIGN;
    }
    if (!(fcntl(connection->fd, F_GET_SEALS) & F_SEAL_SHRINK) ||
        fstat(connection->fd, &status) != 0 ||
        status.st_size < (off_t)wire_size_bytes(WIRE_LEAST_BLOCKS))
        return CONNECTION_ABSENT;
    size_t count = (size_t)(status.st_size - WIRE_CONTROL_BYTES) / WIRE_BLOCK_BYTES;
    connection->pool.block_count = (uint32_t)(count < WIRE_MOST_BLOCKS ? count : WIRE_MOST_BLOCKS);
    /* A record lock, unlike flock, is not shared with a child that dstop forks. */
    if (fcntl(connection->fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 &&
        (errno == EAGAIN || errno == EACCES)) {
        error_set(error, "another dstop is recording process %d. Wait for it, or quit it",
                  connection->pid);
        return CONNECTION_HELD;
    }
    void *memory = mmap(NULL, wire_size_bytes(connection->pool.block_count), PROT_READ | PROT_WRITE,
                        MAP_SHARED, connection->fd, 0);
    if (memory == MAP_FAILED) {
        error_set(error,
                  "dstop has no memory for the %zu MiB that it shares with process %d: %s. Raise "
                  "its own limit with: ulimit -v unlimited",
                  wire_size_bytes(connection->pool.block_count) >> 20, connection->pid,
                  strerror(errno));
        return CONNECTION_FAILED;
    }
    connection->memory = memory;
    connection->inode = status.st_ino;
    connection->offset_ns = namespace_offset_ns(getpid()) - namespace_offset_ns(connection->pid);
    return CONNECTION_OK;
}

enum connection_result connection_open(int32_t pid, struct connection **result, struct error *error)
{
    proc_ids descriptors = {0};
    bool denied = !proc_descriptors(pid, &descriptors) && errno == EACCES;
    enum connection_result found = CONNECTION_ABSENT;
    for (size_t i = descriptors.count; found == CONNECTION_ABSENT && !denied && i-- > 0;) {
        int fd = open_memfd(pid, descriptors.items[i], WIRE_MEMFD_NAME);
        denied = fd < 0 && errno == EACCES;
        struct connection *connection = fd < 0 ? NULL : calloc(1, sizeof *connection);
        if (connection) {
            connection->pid = pid;
            connection->target_fd = descriptors.items[i];
            connection->fd = fd;
            found = greet(connection, error);
        }
        if (found == CONNECTION_OK) {
            *result = connection;
        } else if (fd >= 0) {
            close(fd);
            free(connection);
        }
    }
    free(descriptors.items);
    if (denied)
        error_set(error, "no right to look into process %d. Run: sudo dstop -p %d", pid, pid);
    return denied ? CONNECTION_DENIED : found;
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    if (connection->claimed)
        connection_end(connection);
    munmap(connection->memory, wire_size_bytes(connection->pool.block_count));
    close(connection->fd);
    free(connection);
}

struct memfd_search {
    uint64_t inode;
    bool any, ours;
};

static bool note_memory(const struct proc_mapping *mapping, void *context)
{
    struct memfd_search *search = context;
    search->any = true;
    search->ours = mapping->inode == search->inode && strstr(mapping->path, WIRE_MEMFD_NAME);
    return !search->ours;
}

bool connection_current(const struct connection *connection)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", connection->pid, connection->target_fd);
    if (stat(path, &status) == 0 && status.st_ino == connection->inode)
        return true;
    /* No mappings at all means that it is exiting, or has dropped out of our sight. */
    struct memfd_search search = {.inode = connection->inode};
    proc_mappings(connection->pid, note_memory, &search);
    return search.ours || !search.any;
}

bool connection_spent(const struct connection *connection)
{
    const struct wire_control *control = &connection->memory->control;
    return control->request.stage != WIRE_WAITING || control->status.stage != WIRE_WAITING;
}

uint32_t connection_abilities(const struct connection *connection)
{
    return connection->memory->control.abilities;
}

void connection_begin(struct connection *connection, uint32_t sources,
                      const struct session_options *options)
{
    struct wire_request *request = &connection->memory->control.request;
    connection->claimed = true;
    request->sources = sources;
    request->keep_cupti = options->keep_cupti;
    request->whole_graphs = options->whole_graphs;
    request->risky_copies = options->risky_copies;
    request->stage = WIRE_OPEN;
}

void connection_end(struct connection *connection)
{
    connection->memory->control.request.stage = WIRE_CLOSED;
}

void connection_give_python(struct connection *connection, const struct python_layout *layout)
{
    connection->memory->control.request.python = *layout;
    connection->memory->control.request.has_python = 1;
}

struct wire_sites *connection_sites(struct connection *connection)
{
    return &connection->memory->control.sites;
}

const struct wire_status *connection_status(const struct connection *connection)
{
    return &connection->memory->control.status;
}

void connection_answer(struct connection *connection, enum wire_answer answer, const char *path)
{
    struct wire_request *request = &connection->memory->control.request;
    snprintf(request->cupti_path, sizeof request->cupti_path, "%s", path);
    request->answer = answer;
}

bool connection_lend(struct connection *connection, const char *path, struct error *error)
{
    int to = open_memfd(connection->pid, connection_status(connection)->lend_fd, WIRE_LEND_NAME);
    int from = to < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    ssize_t copied = -1;
    while (from >= 0 && (copied = sendfile(to, from, NULL, 1 << 24)) > 0) {
    }
    if (copied < 0)
        error_set(error, "cannot lend %s to process %d: %s. Mount it into the container", path,
                  connection->pid, strerror(errno));
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    return copied == 0;
}

int64_t connection_clock_offset_ns(const struct connection *connection)
{
    return connection->offset_ns;
}

void connection_renew_lease(struct connection *connection)
{
    struct wire_request *request = &connection->memory->control.request;
    /* At first a program loads its libraries, each of which the agent must hook in time. */
    if (++request->heartbeat == BEATS_BEFORE_REST && thrift_is_on())
        request->rest_ms = THRIFTY_REST_MS;
}

/* 0 stays 0, and nothing can lie in the future. */
static int64_t our_time_ns(const struct connection *connection, int64_t theirs_ns)
{
    if (theirs_ns <= 0 || theirs_ns > TIME_MAX / 2)
        return 0;
    return min_ns(theirs_ns + connection->offset_ns, clock_now_ns());
}

struct connection_batch *connection_read(struct connection *connection)
{
    struct connection_batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return NULL;
    const struct wire_status *status = connection_status(connection);
    batch->read_ns = clock_now_ns();
    batch->closed = status->stage >= WIRE_CLOSED;
    batch->cupti = status->cupti;
    batch->ranges_from_ns = our_time_ns(connection, status->ranges_from_ns);
    batch->elements_from_ns = our_time_ns(connection, status->elements_from_ns);
    batch->until_ns = our_time_ns(connection, status->until_ns);
    batch->gpu_from_ns = our_time_ns(connection, status->gpu_from_ns);
    batch->gpu_until_ns = our_time_ns(connection, status->gpu_until_ns);
    batch->dropped = status->dropped;
    batch->gpu_dropped = status->gpu_dropped;
    batch->unfinished = status->unfinished;
    /* An agent whose lease has lapsed empties the pool, perhaps during this very read. */
    if (!(status->flags & WIRE_FLAG_LEASE_LAPSED))
        pool_read(&connection->pool, connection->memory, &batch->records);
    batch->flags = status->flags;
    if (batch->flags & WIRE_FLAG_LEASE_LAPSED)
        batch->records.count = 0;
    return batch;
}

void connection_free_batch(struct connection_batch *batch)
{
    free(batch->records.items);
    free(batch);
}
