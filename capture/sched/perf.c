/* Opens and decodes perf's side-band records and tracepoints. Neither adds interrupts to the
 * machine. One thread at a time for each ring. */
#include "capture/sched/perf.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/process/proc.h"
#include "model/base/clock.h"

#define HOST_PID_NAMESPACE UINT64_C(0xeffffffc)

enum {
    LONGEST_SWITCH_BYTES = 64,
    LONGEST_SAMPLE_BYTES = 512,
    CHAIN_MOST = 16,
    LONGEST_RECORD_BYTES = 4096 + 64,
    PATH_OFFSET = 40
};

/* The registers that a sample has, and where each is among them. */
#ifdef __aarch64__
enum {
    REGISTERS = 1 << PERF_REG_ARM64_X0 | 1 << PERF_REG_ARM64_X1 | 1 << PERF_REG_ARM64_X8,
    AT_FIRST = 0,
    AT_SECOND = 1,
    AT_NUMBER = 2,
    REGISTER_COUNT = 3
};
#else
enum {
    REGISTERS = 1 << PERF_REG_X86_SI | 1 << PERF_REG_X86_DI,
    AT_FIRST = 1,
    AT_SECOND = 0,
    AT_NUMBER = 0,
    REGISTER_COUNT = 2
};
#endif

union raw_record {
    struct perf_event_header header;
    int32_t words[LONGEST_RECORD_BYTES / 4];
    int64_t longs[LONGEST_RECORD_BYTES / 8];
    uint64_t addresses[LONGEST_RECORD_BYTES / 8];
};

static int open_event(enum perf_ring ring, int32_t tid, int cpu, size_t wake_bytes)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .comm = ring != PERF_TRACEPOINTS,
        .task = ring != PERF_TRACEPOINTS,
        .comm_exec = ring != PERF_TRACEPOINTS,
        .context_switch = ring == PERF_SWITCHES,
        .mmap = ring == PERF_MAPPINGS,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)wake_bytes,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_open(struct perf *perf, enum perf_ring ring, int32_t tid, int cpu, size_t size_bytes)
{
    size_t page_bytes = (size_t)getpagesize();
    perf->size_bytes = size_bytes > page_bytes ? size_bytes : page_bytes;
    perf->offset_ns = proc_perf_offset_ns();
    perf->longest_bytes = ring == PERF_MAPPINGS ? LONGEST_RECORD_BYTES
                          : cpu >= 0            ? LONGEST_SAMPLE_BYTES
                                                : LONGEST_SWITCH_BYTES;
    perf->fd = open_event(ring, tid, cpu, perf->size_bytes / 4);
    if (perf->fd < 0)
        return false;
    perf->pages =
        mmap(NULL, page_bytes + perf->size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, perf->fd, 0);
    if (perf->pages != MAP_FAILED)
        return true;
    close(perf->fd);
    errno = ENOMEM; /* the kernel says EPERM for the limit on locked memory */
    return false;
}

void perf_close(struct perf *perf)
{
    munmap(perf->pages, (size_t)getpagesize() + perf->size_bytes);
    close(perf->fd);
}

/* All have one layout, so that one ring can hold several. */
int perf_add_tracepoint(const struct perf *ring, int cpu, uint16_t id, const char *filter,
                        bool with_chain)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_TRACEPOINT,
        .config = id,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = REGISTERS,
        .sample_max_stack = CHAIN_MOST,
        .exclude_callchain_kernel = !with_chain,
        .exclude_callchain_user = 1,
        .disabled = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
                   (!filter || ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) == 0) &&
                   ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

void perf_enable(int tracepoint_fd, bool enabled)
{
    ioctl(tracepoint_fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* The last close of each tracepoint waits 50 to 80 ms for the other CPUs. An io_uring lets go of
 * its files in a kernel thread, so one is given the last reference. */
void perf_close_tracepoints(const int *fds, size_t count)
{
    int holder_fd = count ? (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}) : -1;
    if (holder_fd >= 0)
        syscall(SYS_io_uring_register, holder_fd, IORING_REGISTER_FILES, fds, count);
    for (size_t i = 0; i < count; i++)
        perf_enable(fds[i], false);
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    if (holder_fd >= 0)
        close(holder_fd);
}

void perf_copy_out(const void *pages, size_t ring_bytes, uint64_t at, void *to, size_t size_bytes)
{
    const char *data = (const char *)pages + getpagesize();
    size_t offset = at & (ring_bytes - 1), room = ring_bytes - offset;
    size_t first = size_bytes < room ? size_bytes : room;
    memcpy(to, data + offset, first);
    memcpy((char *)to + first, data, size_bytes - first);
}

/* In words of 8 bytes: the header, ids, time, chain, data and registers. */
static bool decode_sample(const union raw_record *raw, struct perf_record *record,
                          struct perf_sample *sample)
{
    size_t count = raw->header.size / 8, chain_count = raw->addresses[3];
    if (count < 6 || chain_count > count - 6)
        return false;
    size_t data_at = 4 + chain_count, data_bytes = (uint32_t)raw->words[data_at * 2];
    size_t abi_at = data_at + (data_bytes + 4) / 8;
    if (abi_at >= count)
        return false;
    *sample = (struct perf_sample){
        .data = &raw->words[data_at * 2 + 1],
        .size_bytes = data_bytes,
        .chain = &raw->addresses[4],
        .chain_count = chain_count,
        .kernel_thread = raw->longs[abi_at] == PERF_SAMPLE_REGS_ABI_NONE,
        .has_registers =
            raw->longs[abi_at] == PERF_SAMPLE_REGS_ABI_64 && abi_at + REGISTER_COUNT < count,
    };
    if (sample->has_registers) {
        const uint64_t *registers = &raw->addresses[abi_at + 1];
        sample->arguments[0] = registers[AT_FIRST];
        sample->arguments[1] = registers[AT_SECOND];
        sample->call_number = registers[AT_NUMBER];
    }
    *record = (struct perf_record){.kind = PERF_TRACED,
                                   .pid = raw->words[2],
                                   .tid = raw->words[3],
                                   .time_ns = raw->longs[2],
                                   .sample = sample};
    return true;
}

/* Every other record ends with the running thread's ids and the time. */
static bool decode(const union raw_record *raw, struct perf_record *record)
{
    size_t size = raw->header.size;
    *record = (struct perf_record){.pid = raw->words[size / 4 - 4],
                                   .tid = raw->words[size / 4 - 3],
                                   .time_ns = raw->longs[size / 8 - 1]};
    switch (raw->header.type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->kind = raw->header.misc & PERF_RECORD_MISC_SWITCH_OUT ? PERF_OUT : PERF_IN;
        record->preempted = raw->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->kind = raw->header.type == PERF_RECORD_FORK ? PERF_BORN : PERF_EXITED;
        record->pid = raw->words[2];
        record->parent_pid = raw->words[3];
        record->tid = raw->words[4];
        record->parent_tid = raw->words[5];
        return true;
    case PERF_RECORD_COMM:
        record->kind = PERF_NAMED;
        record->pid = raw->words[2];
        record->tid = raw->words[3];
        record->exec = raw->header.misc & PERF_RECORD_MISC_COMM_EXEC;
        memcpy(record->name, &raw->words[4], sizeof record->name - 1);
        return true;
    case PERF_RECORD_MMAP:
        record->kind = PERF_MAPPED;
        record->path = (const char *)raw + PATH_OFFSET;
        return size > PATH_OFFSET && memchr(record->path, '\0', size - PATH_OFFSET);
    case PERF_RECORD_LOST:
        record->kind = PERF_LOST;
        record->lost = (uint64_t)raw->longs[2];
        return true;
    default:
        return false;
    }
}

bool perf_drain(struct perf *perf, void (*visit)(const struct perf_record *record, void *context),
                void *context)
{
    struct perf_event_mmap_page *control = perf->pages;
    union raw_record raw = {0};
    uint64_t first = control->data_tail, tail = first, head;
    /* The kernel sees no free room until the tail is stored, so this ends. */
    while ((head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE)) != tail) {
        while (tail != head) {
            struct perf_record record;
            struct perf_sample sample;
            perf_copy_out(perf->pages, perf->size_bytes, tail, &raw, sizeof raw.header);
            size_t size = raw.header.size;
            if (size >= sizeof raw.header + 16 && size <= sizeof raw) {
                perf_copy_out(perf->pages, perf->size_bytes, tail, &raw, size);
                if (raw.header.type == PERF_RECORD_SAMPLE ? decode_sample(&raw, &record, &sample)
                                                          : decode(&raw, &record)) {
                    record.time_ns += perf->offset_ns;
                    visit(&record, context);
                }
            }
            tail = size ? tail + size : head;
        }
    }
    __atomic_store_n(&control->data_tail, tail, __ATOMIC_RELEASE);
    return tail - first + perf->longest_bytes >= perf->size_bytes;
}

bool perf_has_host_pids(void)
{
    return proc_namespace(getpid(), "pid") == HOST_PID_NAMESPACE;
}

bool perf_is_running(int32_t tid)
{
    struct {
        uint64_t count, running_ns;
    } before, after;
    int fd = open_event(PERF_SWITCHES, tid, -1, 0);
    if (fd < 0)
        return false;
    bool running = read(fd, &before, sizeof before) == sizeof before &&
                   read(fd, &after, sizeof after) == sizeof after &&
                   after.running_ns > before.running_ns;
    close(fd);
    return running;
}
