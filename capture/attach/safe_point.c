/* Judges a stop without unwinding: by the system call or the module that the thread is in, the
 * loader's own locks, and the signal frames on the stack. Needs no allocator. */
#include "capture/attach/safe_point.h"

#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "capture/attach/handler.h"
#include "capture/attach/symbols.h"

enum {
    STACK_NEED_BYTES = 64 * 1024,
    SYSCALL_CODE_BYTES = 64,
    LOADER_BYTES = 8192,
    FORKED_WITHOUT_EXEC = 0x40, /* among the flags in /proc/PID/stat; true of later threads too */
};

/* Returns how many bytes of _rtld_global it has read. */
static size_t read_loader(const struct layout *layout, unsigned char state[LOADER_BYTES])
{
    size_t size =
        layout->loader_state_bytes < LOADER_BYTES ? layout->loader_state_bytes : LOADER_BYTES;
    return layout_read(layout, layout->loader_state, state, size) ? size : 0;
}

uint64_t safe_point_loader_digest(const struct layout *layout)
{
    unsigned char state[LOADER_BYTES];
    uint64_t digest = 0;
    for (size_t at = read_loader(layout, state); at-- > 0;)
        digest = digest * 31 + state[at];
    return digest;
}

/* Its locks are recursive mutexes somewhere in _rtld_global, whose layout is private. With an
 * `owner`, only those that it holds count. */
static bool loader_locked(const struct layout *layout, int32_t owner)
{
    unsigned char state[LOADER_BYTES];
    size_t size = read_loader(layout, state);
    struct __pthread_mutex_s lock;
    for (size_t at = 0; at + sizeof lock <= size; at += sizeof(uint64_t)) {
        memcpy(&lock, state + at, sizeof lock);
        if (lock.__kind == PTHREAD_MUTEX_RECURSIVE && (lock.__lock == 1 || lock.__lock == 2) &&
            lock.__count > 0 && lock.__owner > 0 && lock.__nusers == 1 &&
            (!owner || lock.__owner == owner))
            return true;
    }
    return false;
}

bool safe_point_loader_busy(const struct layout *layout)
{
    struct r_debug debug;
    return !layout_read(layout, layout->loader_debug, &debug, sizeof debug) ||
           debug.r_state != RT_CONSISTENT || loader_locked(layout, 0);
}

static bool was_forked(int32_t tid)
{
    char text[2048];
    proc_read(text, sizeof text, "/proc/%d/task/%d/stat", tid, tid);
    const char *flags = proc_stat_field(text, 9);
    return !flags[0] || strtoul(flags, NULL, 10) & FORKED_WITHOUT_EXEC;
}

/* A child of vfork or of a bare clone runs on another thread's block, with that one's id in it. */
static bool is_known_to_libc(const struct tracee *tracee)
{
    int32_t block[256] = {0}, id = proc_inner_id(tracee->layout->pid, tracee->tid);
    uint64_t address = tracee->state.thread_pointer + (uint64_t)machine.thread_block_offset;
    layout_read(tracee->layout, address, block, sizeof block);
    for (size_t i = 0; i < COUNT_OF(block); i++)
        if (block[i] == id)
            return true;
    return !was_forked(tracee->tid);
}

/* The top of the thread's own stack, or 0 if it is on another or has too little room. glibc puts a
 * thread's block at the top of its stack. */
static uint64_t stack_top(const struct tracee *tracee)
{
    const struct layout *layout = tracee->layout;
    uint64_t sp = tracee->state.sp, block = tracee->state.thread_pointer;
    for (size_t i = 0; i < layout->mappings.count; i++) {
        const struct layout_mapping *stack = &layout->mappings.items[i];
        if (stack->main_stack && sp >= stack->from && sp < stack->to)
            return stack->to - sp + STACK_NEED_BYTES <= layout->main_stack_bytes ? stack->to : 0;
    }
    const struct layout_mapping *stack = layout_mapping_at(layout, sp);
    return stack && !stack->module && block > sp && block < stack->to &&
                   sp - stack->from >= STACK_NEED_BYTES
               ? block
               : 0;
}

static bool in_runtime(const struct layout *layout, uint64_t pc)
{
    const struct layout_mapping *code = layout_mapping_at(layout, pc);
    return !code || !code->code || code->module == layout->loader || code->module == layout->vdso ||
           symbols_find(layout, code->module, "malloc").address ||
           symbols_find(layout, code->module, "pthread_create").address;
}

/* setuid waits for the other threads like this, under a lock that pthread_create needs. Other
 * libraries' condition variables look the same, but go through libc's syscall function. */
static bool wait_calls_for_libc_itself(const struct layout *layout,
                                       const struct machine_state *state)
{
    const struct wait_call *call = &state->call;
    return call->number == SYS_futex && (int)call->arguments[1] == FUTEX_WAIT_PRIVATE &&
           (uint32_t)call->arguments[2] != 0 && call->arguments[3] == 0 &&
           state->pc - layout->syscall >= SYSCALL_CODE_BYTES && in_runtime(layout, state->pc);
}

const char *safe_point_objection(const struct tracee *tracee, bool strict, bool loader_was_free)
{
    const struct layout *layout = tracee->layout;
    const struct machine_state *state = &tracee->state;
    if (state->stop != MACHINE_RUNNING &&
        wait_calls_classify(layout->pid, tracee->tid, &state->call) == WAIT_UNSAFE)
        return "in a call that cannot be interrupted safely";
    if (state->stop == MACHINE_RUNNING ? in_runtime(layout, state->pc)
                                       : wait_calls_for_libc_itself(layout, state))
        return "inside the C library or an allocator";
    if (loader_was_free ? loader_locked(layout, proc_inner_id(layout->pid, tracee->tid))
                        : safe_point_loader_busy(layout))
        return "loading libraries";
    if (!is_known_to_libc(tracee))
        return "between vfork and exec";
    uint64_t top = stack_top(tracee);
    if (!top)
        return "on a stack that is too small, or is not its thread's own";
    return handler_on_stack(layout, state->sp, top, tracee->mask, strict) ? "in a signal handler"
                                                                          : NULL;
}
