/* A mailbox is attached by its id where the process shares dstop's IPC namespace, which takes only
 * the same user. From outside a container it is opened through map_files, which takes root. */
#include "capture/session/mailbox_client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "capture/agent/core/timing.h"
#include "capture/attach/sandbox.h"
#include "capture/process/proc.h"

static void *attach_segment(int segment)
{
    struct shmid_ds status;
    if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != MAILBOX_BYTES)
        return MAP_FAILED;
    return shmat(segment, NULL, 0);
}

static void *map_file(int32_t pid, uint64_t address)
{
    char path[96];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/map_files/%llx-%llx", pid, (unsigned long long)address,
             (unsigned long long)address + MAILBOX_BYTES);
    int fd = proc_open_regular(path, O_RDWR);
    if (fd < 0)
        return MAP_FAILED;
    void *memory =
        fstat(fd, &status) == 0 && status.st_size == MAILBOX_BYTES && status.st_nlink == 0
            ? mmap(NULL, MAILBOX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
            : MAP_FAILED;
    close(fd);
    return memory;
}

bool mailbox_is_safe(const struct mailbox *mailbox, int32_t pid)
{
    return mailbox->magic == MAILBOX_MAGIC && mailbox->pid == proc_inner_id(pid, pid) &&
           sandbox_count(pid) <= (int64_t)mailbox->filters;
}

struct mailbox *mailbox_open(int32_t pid, struct mailbox_place place)
{
    if (!place.address || place.segment < 0)
        return NULL;
    struct mailbox *mailbox = proc_namespace(pid, "ipc") == proc_namespace(getpid(), "ipc")
                                  ? attach_segment(place.segment)
                                  : map_file(pid, place.address);
    if (mailbox == MAP_FAILED)
        return NULL;
    if (mailbox_is_safe(mailbox, pid))
        return mailbox;
    mailbox_close(mailbox);
    return NULL;
}

void mailbox_close(struct mailbox *mailbox)
{
    if (mailbox)
        munmap(mailbox, MAILBOX_BYTES);
}

void mailbox_ask(struct mailbox *mailbox, uint32_t sources)
{
    mailbox->request = sources;
    if (sources)
        timing_ring(&mailbox->bell);
}

int mailbox_open_windows(int32_t pid, const char *agent_folder)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "/proc/%d/root%s/" MAILBOX_WINDOWS_NAME, pid, agent_folder);
    return proc_open_regular(path, O_WRONLY | O_NOFOLLOW);
}

bool mailbox_lock(int windows_fd, int32_t inner_pid, uint32_t sources)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = mailbox_lock_start(inner_pid), .l_len = sources};
    return sources && (fcntl(windows_fd, F_OFD_SETLK, &lock) == 0 || errno == EAGAIN);
}
