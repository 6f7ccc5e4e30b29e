/* A stopped thread's register sets, and ptrace with plain numbers for arguments. */
#ifndef DSTOP_CAPTURE_ATTACH_REGSET_H
#define DSTOP_CAPTURE_ATTACH_REGSET_H

#include <elf.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static inline long regset_ptrace(long request, int32_t tid, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, request, (long)tid, address, data);
}

/* Returns the size that the kernel filled, or 0. */
static inline size_t regset_read(int32_t tid, int set, void *bytes, size_t size)
{
    struct iovec span = {bytes, size};
    return regset_ptrace(PTRACE_GETREGSET, tid, (uint64_t)set, (uintptr_t)&span) ? 0 : span.iov_len;
}

static inline bool regset_write(int32_t tid, int set, const void *bytes, size_t size)
{
    struct iovec span = {(void *)bytes, size};
    return regset_ptrace(PTRACE_SETREGSET, tid, (uint64_t)set, (uintptr_t)&span) == 0;
}

#endif
