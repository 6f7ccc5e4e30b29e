/* A timer of CPU time is set anew at each of its thread's switches. So as a rule it is short, and
 * switches itself off after one sample. */
#include "capture/native/native_ring.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "capture/sched/perf.h"
#include "model/base/array.h"
#include "model/base/clock.h"

#define DELAY_NS (250 * US_NS)
/* With no right to sample in the kernel, the timer repeats until it finds the thread outside. */
#define USER_DELAY_NS MS_NS

enum {
    RING_BYTES = 32 << 10,
    SPARE_BYTES = 512 << 10,
    MOST_RINGS = 32,
    MOST_USER_RINGS = 8,
    PC = REGISTER_COUNT
};

/* perf's bits for the registers, and DWARF's number for each in that order. */
#ifdef __aarch64__
#define SAMPLED_REGISTERS UINT64_C(0x1ffffffff)
static const uint8_t numbers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                  22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC};
#else
#define SAMPLED_REGISTERS UINT64_C(0xff01ff)
static const uint8_t numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15};
#endif

/* The stack follows, and then how much of it could be copied. */
struct sample_head {
    struct perf_event_header header;
    int64_t time_ns;
    uint64_t abi, registers[COUNT_OF(numbers)], stack_bytes;
};

struct native_ring {
    int fd;
    struct perf_event_mmap_page *control;
    size_t size_bytes;
    int64_t offset_ns;
    bool steady, waiting;
};

static size_t ring_count;

static int open_event(int32_t tid, bool in_kernel, int64_t period_ns)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)max_ns(period_ns, in_kernel ? DELAY_NS : USER_DELAY_NS),
        .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = SAMPLED_REGISTERS,
        .sample_stack_user = NATIVE_RING_STACK_BYTES,
        .disabled = period_ns == 0,
        .exclude_kernel = !in_kernel,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void *map_ring(int fd, size_t size_bytes)
{
    return mmap(NULL, (size_t)getpagesize() + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                0);
}

/* The limit is on all of a user's processes together, so only trying tells. */
static bool has_room(void)
{
    int fd = open_event(0, false, 0);
    if (fd < 0)
        return false;
    void *pages = map_ring(fd, SPARE_BYTES);
    if (pages != MAP_FAILED)
        munmap(pages, (size_t)getpagesize() + SPARE_BYTES);
    close(fd);
    return pages != MAP_FAILED;
}

bool native_ring_leave_room(void)
{
    return ring_count == 0 || has_room();
}

static size_t most_rings(void)
{
    return geteuid() == 0 ? MOST_RINGS : MOST_USER_RINGS;
}

bool native_ring_are_plenty(void)
{
    return ring_count >= most_rings();
}

struct native_ring *native_ring_open(int32_t tid, int64_t period_ns)
{
    int fd = open_event(tid, true, period_ns);
    if (fd < 0 && (errno == EACCES || errno == EPERM))
        fd = open_event(tid, false, period_ns);
    if (fd < 0)
        return NULL;
    size_t wanted = period_ns ? NATIVE_RING_SAMPLES * RING_BYTES : RING_BYTES;
    size_t size_bytes = (size_t)getpagesize() > wanted ? (size_t)getpagesize() : wanted;
    /* At the limit, this one as a rule takes the place of one that was just closed. */
    bool replaces = period_ns == 0 && ring_count + 1 == most_rings();
    struct native_ring *ring = replaces || has_room() ? malloc(sizeof *ring) : NULL;
    void *pages = ring ? map_ring(fd, size_bytes) : MAP_FAILED;
    if (pages == MAP_FAILED) {
        free(ring);
        close(fd);
        errno = ENOMEM;
        return NULL;
    }
    *ring =
        (struct native_ring){fd, pages, size_bytes, proc_perf_offset_ns(), period_ns > 0, false};
    ring_count++;
    return ring;
}

void native_ring_close(struct native_ring *ring)
{
    if (!ring)
        return;
    munmap(ring->control, (size_t)getpagesize() + ring->size_bytes);
    close(ring->fd);
    free(ring);
    ring_count--;
}

void native_ring_request(struct native_ring *ring)
{
    ring->waiting = ring->waiting || ioctl(ring->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

bool native_ring_is_steady(const struct native_ring *ring)
{
    return ring && ring->steady;
}

bool native_ring_is_waiting(const struct native_ring *ring)
{
    return ring->waiting;
}

static bool read_sample(const struct native_ring *ring, uint64_t at, void *bytes,
                        struct stack_copy *copy)
{
    struct sample_head head;
    uint64_t copied_bytes;
    perf_copy_out(ring->control, ring->size_bytes, at, &head, sizeof head);
    if (head.abi != PERF_SAMPLE_REGS_ABI_64 || head.stack_bytes > NATIVE_RING_STACK_BYTES ||
        head.header.size != sizeof head + head.stack_bytes + sizeof copied_bytes)
        return false;
    perf_copy_out(ring->control, ring->size_bytes, at + sizeof head + head.stack_bytes,
                  &copied_bytes, sizeof copied_bytes);
    *copy = (struct stack_copy){.bytes = bytes,
                                .size_bytes = copied_bytes < head.stack_bytes ? copied_bytes
                                                                              : head.stack_bytes,
                                .time_ns = head.time_ns + ring->offset_ns};
    perf_copy_out(ring->control, ring->size_bytes, at + sizeof head, bytes, copy->size_bytes);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] == PC)
            copy->registers.pc = head.registers[i];
        else
            stack_copy_set(&copy->registers, numbers[i], head.registers[i]);
    }
    return true;
}

bool native_ring_take(struct native_ring *ring, void *bytes, struct stack_copy *copy)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;
    bool found = false;
    uint64_t at = ring->control->data_tail;
    for (; !found && at < head; at += header.size) {
        perf_copy_out(ring->control, ring->size_bytes, at, &header, sizeof header);
        if (header.size == 0)
            break;
        ring->waiting &= header.type != PERF_RECORD_SAMPLE && header.type != PERF_RECORD_LOST;
        found = header.type == PERF_RECORD_SAMPLE && read_sample(ring, at, bytes, copy);
    }
    __atomic_store_n(&ring->control->data_tail, found ? at : head, __ATOMIC_RELEASE);
    return found;
}
