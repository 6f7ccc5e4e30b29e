/* An Orin's drivers, preloaded into dstop. Two files in the board's tree stand for the hardware,
 * and any process may append to them: `ctxsw` takes nvgpu's entries, and `jobs` takes perf's
 * records. The self-test's fake kernels take turns on that GPU. FAKE_ORIN names a fault. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/orin/job_rings.h"
#include "model/base/clock.h"

#define FIND(name) (real.name = (__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define REAL(name) (find_real_calls(), real.name)
#define TRACE "/dev/nvgpu/igpu0/ctxsw"

enum {
    ENTRY_BYTES = 24,
    FIRST_TRACEPOINT = 60000,
    RING_BYTES = 256 << 10
};

static _Atomic int trace_fd = -1, ring_fd = -1;
static uint16_t first_sequence;

static struct {
    __typeof__(&open) open;
    __typeof__(&close) close;
    __typeof__(&read) read;
    __typeof__(&ioctl) ioctl;
    __typeof__(&syscall) syscall;
} real;

/* Early, because dlsym takes a lock, which dstop's attach helper may inherit locked. Only another
 * library's constructor can come sooner. */
__attribute__((constructor)) static void find_real_calls(void)
{
    if (real.syscall)
        return;
    FIND(open);
    FIND(close);
    FIND(read);
    FIND(ioctl);
    FIND(syscall);
}

static bool has_fault(const char *name)
{
    const char *fault = getenv("FAKE_ORIN");
    return fault && strcmp(fault, name) == 0;
}

static int open_board(const char *file, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", getenv("DSTOP_BOARD_ROOT"), file);
    return REAL(open)(path, flags | O_CLOEXEC);
}

static int fail(int cause)
{
    errno = cause;
    return -1;
}

/* The GPU's timer has its own zero, and gains 200 us a second. */
uint64_t fake_orin_gpu_time(int64_t time_ns)
{
    return (uint64_t)(time_ns + time_ns / 5000 + 77 * SECOND_NS);
}

uint64_t fake_orin_ticks(void)
{
    return job_rings_ticks();
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int fd = REAL(open)(path, flags, va_arg(arguments, int));
    va_end(arguments);
    if (fd < 0 || !strstr(path, TRACE) || !(flags & O_NONBLOCK))
        return fd;
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0) {
        close(fd);
        return fail(EBUSY);
    }
    trace_fd = fd;
    return fd;
}

int close(int fd)
{
    if (fd == trace_fd)
        trace_fd = -1;
    if (fd == ring_fd)
        ring_fd = -1;
    return REAL(close)(fd);
}

/* Writers number entries from the start of the file, and the driver from the start of the trace. */
ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t got = REAL(read)(fd, buffer, size);
    if (fd != trace_fd)
        return got;
    while (has_fault("hang"))
        pause();
    for (ssize_t at = 0; at + ENTRY_BYTES <= got; at += ENTRY_BYTES) {
        uint16_t *sequence = (uint16_t *)buffer + at / 2 + 1;
        *sequence = (uint16_t)(*sequence - first_sequence);
    }
    return got ? got : fail(EAGAIN);
}

static int enable_trace(int fd)
{
    uint16_t last[ENTRY_BYTES / 2] = {0, UINT16_MAX};
    off_t size = lseek(fd, 0, SEEK_END);
    if (size && pread(fd, last, sizeof last, size - ENTRY_BYTES) < 0)
        return -1;
    first_sequence = (uint16_t)(last[1] + 1);
    return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == 0xc0104719) {
        *(uint64_t *)argument = fake_orin_gpu_time(clock_now_ns()) / (has_fault("slow") ? 32 : 1) +
                                (has_fault("skew") ? 600 * US_NS : 0);
        return 0;
    }
    if (fd == trace_fd && request == 0xc0044303)
        return *(uint32_t *)argument <= 128 * 4096 && !has_fault("ring") ? 0 : fail(ENOMEM);
    if (fd == trace_fd && request == 0x4301)
        return enable_trace(fd);
    if (fd == trace_fd)
        return request == 0x4302 || request == 0x4306 ? 0 : fail(ENOTTY);
    if (_IOC_TYPE(request) == '$' && fcntl(fd, F_GET_SEALS) >= 0) /* a fake perf event */
        return 0;
    return REAL(ioctl)(fd, request, argument);
}

struct copying {
    int jobs_fd, ring_fd;
    struct perf_event_mmap_page *ring;
};

static void *copy_jobs(void *context)
{
    struct copying *copying = context;
    char *data = (char *)copying->ring + getpagesize(), bytes[1 << 16];
    for (; ring_fd == copying->ring_fd; clock_sleep_ns(MS_NS)) {
        ssize_t got = read(copying->jobs_fd, bytes, sizeof bytes);
        uint64_t head = copying->ring->data_head;
        for (ssize_t i = 0; i < got; i++)
            data[head++ % RING_BYTES] = bytes[i];
        __atomic_store_n(&copying->ring->data_head, head, __ATOMIC_RELEASE);
    }
    close(copying->jobs_fd);
    free(copying);
    return NULL;
}

/* All records arrive on the first CPU. */
static int open_ring(int cpu)
{
    size_t size = (size_t)getpagesize() + RING_BYTES;
    int fd = memfd_create("ring", MFD_CLOEXEC);
    pthread_t thread;
    if (ftruncate(fd, (off_t)size) != 0 || cpu != 0)
        return fd;
    struct copying *copying = malloc(sizeof *copying);
    *copying = (struct copying){open_board("/jobs", O_RDONLY), fd,
                                mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
    ring_fd = fd;
    lseek(copying->jobs_fd, 0, SEEK_END);
    pthread_create(&thread, NULL, copy_jobs, copying);
    pthread_detach(thread);
    return fd;
}

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    const struct perf_event_attr *event = number == SYS_perf_event_open ? (void *)words[0] : NULL;
    if (event && event->type == PERF_TYPE_TRACEPOINT && event->config >= FIRST_TRACEPOINT)
        return memfd_create("tracepoint", MFD_CLOEXEC);
    if (event && event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY &&
        !event->task && (int)words[1] == -1)
        return has_fault("perf") ? fail(EACCES) : open_ring((int)words[2]);
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static void write_entry(int fd, uint8_t tag)
{
    struct stat file;
    fstat(fd, &file);
    uint64_t pid = (uint64_t)getpid(), sequence = (uint64_t)file.st_size / ENTRY_BYTES & UINT16_MAX;
    uint64_t entry[] = {tag | sequence << 16 | pid << 32, pid, fake_orin_gpu_time(clock_now_ns())};
    if (write(fd, entry, sizeof entry) < 0)
        abort();
}

/* Stands before the fake libcuda's. Whoever has the file's lock holds the GPU. */
int fake_launch(int length_us)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*launch)(int) = (int (*)(int))dlsym(driver, "fake_launch");
    int (*synchronize)(void) = (int (*)(void))dlsym(driver, "cuCtxSynchronize");
    int fd = open_board(TRACE, O_WRONLY | O_APPEND);
    if (fd < 0)
        return launch(length_us);
    flock(fd, LOCK_EX);
    write_entry(fd, 0x04);
    write_entry(fd, 0x05);
    int result = launch(length_us) || synchronize();
    write_entry(fd, 0x01);
    write_entry(fd, 0x0a);
    write_entry(fd, 0x03);
    close(fd);
    return result;
}
