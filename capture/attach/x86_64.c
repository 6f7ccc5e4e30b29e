/* Registers, calls and signal frames on x86-64. A borrowed call returns into libc's __fentry__,
 * which does nothing but leave the result on the stack, and from there into libc's rt_sigreturn,
 * which overwrites the register that held it. */
#include "capture/attach/machine.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "capture/attach/regset.h"
#include "capture/attach/symbols.h"

const struct machine_facts machine = {EM_X86_64, AUDIT_ARCH_X86_64, false, 0};

enum {
    SYSCALL_BYTES = 2,
    USER_CODE_SEGMENT = 0x33,
    DIRECTION_FLAG = 0x400,
    CONTEXT_FLAGS = 7,     /* extended state follows; restore the stack segment as given */
    SPILL_BYTES = 64,      /* how far __fentry__ lowers the stack */
    VECTOR_OFFSET = 512,   /* in our frame */
    XSAVE_NOTE = 464,      /* bytes that the processor leaves to software */
    XSAVE_HEADER = 512,    /* starts with the features in use */
    XSAVE_MIN_BYTES = 576, /* x87, SSE and the header */
};

struct signal_frame {
    uint64_t return_address, flags, link;
    stack_t alternate_stack;
    struct sigcontext context;
    uint64_t mask;
};

bool machine_find_return(struct layout *layout)
{
    /* mov $15, %rax; syscall */
    static const unsigned char sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    /* sub $64, %rsp; mov %rax, (%rsp) */
    static const unsigned char spill[] = {0x48, 0x83, 0xec, SPILL_BYTES, 0x48, 0x89, 0x04, 0x24};
    unsigned char start[sizeof spill + 4]; /* endbr64 may come first */
    layout->spill = symbols_find(layout, layout->libc, "__fentry__").address;
    layout->sigreturn = layout_find_code(layout, layout->libc, sigreturn, sizeof sigreturn);
    return layout->sigreturn && layout_read(layout, layout->spill, start, sizeof start) &&
           memmem(start, sizeof start, spill, sizeof spill);
}

bool machine_read(const struct layout *layout, int32_t tid, struct machine_state *state)
{
    (void)layout;
    struct user_regs_struct *r = &state->registers;
    if (regset_read(tid, NT_PRSTATUS, r, sizeof *r) != sizeof *r)
        return false;
    int64_t failure = (int64_t)(0 - r->rax);
    state->call = (struct wait_call){
        (int64_t)r->orig_rax, {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}, r->rsp};
    state->stop = MACHINE_RUNNING;
    if (state->call.number >= 0 && failure >= MACHINE_RESTART_FIRST &&
        failure <= MACHINE_RESTART_BLOCK)
        state->stop = MACHINE_RESTARTS;
    else if (failure == EINTR && wait_calls_can_repeat(state->call.number))
        state->stop = MACHINE_BROKEN;
    if (state->stop != MACHINE_RUNNING) {
        r->rax = failure == MACHINE_RESTART_BLOCK ? SYS_restart_syscall : r->orig_rax;
        r->rip -= SYSCALL_BYTES;
    }
    r->orig_rax = UINT64_MAX;
    state->pc = r->rip;
    state->sp = r->rsp;
    state->thread_pointer = r->fs_base;
    return true;
}

bool machine_read_vector(int32_t tid, struct machine_state *state)
{
    state->vector_set = NT_X86_XSTATE;
    state->vector_bytes = regset_read(tid, NT_X86_XSTATE, state->vector, sizeof state->vector);
    if (state->vector_bytes == 0) {
        state->vector_set = NT_PRFPREG;
        state->vector_bytes = regset_read(tid, NT_PRFPREG, state->vector, XSAVE_HEADER);
    }
    return state->vector_bytes > 0 && state->vector_bytes < sizeof state->vector;
}

/* rt_sigreturn ignores a state that is larger than the thread's own, and ptrace gives the largest
 * that any thread could have. So the frame claims only as much as is in use. */
static void describe_vector(unsigned char *vector)
{
    uint64_t features;
    memcpy(&features, vector + XSAVE_HEADER, sizeof features);
    uint32_t size = XSAVE_MIN_BYTES, end_mark = FP_XSTATE_MAGIC2;
    for (unsigned feature = 2; feature < 63; feature++) {
        unsigned length = 0, offset = 0, unused[2];
        if (features >> feature & 1)
            __cpuid_count(0xd, feature, length, offset, unused[0], unused[1]);
        if (offset + length > size)
            size = offset + length;
    }
    struct _fpx_sw_bytes note = {.magic1 = FP_XSTATE_MAGIC1,
                                 .extended_size = size + (uint32_t)sizeof end_mark,
                                 .xstate_bv = features | 3,
                                 .xstate_size = size};
    memcpy(vector + XSAVE_NOTE, &note, sizeof note);
    memcpy(vector + size, &end_mark, sizeof end_mark);
}

void machine_build_frame(const struct layout *layout, const struct machine_state *state,
                         uint64_t mask, uint64_t address, unsigned char *bytes)
{
    const struct user_regs_struct *r = &state->registers;
    struct signal_frame frame = {
        .return_address = layout->sigreturn,
        .flags = CONTEXT_FLAGS,
        /* Not a valid setting, so the thread's alternate stack stays as it is. */
        .alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
        .context = {r->r8,
                    r->r9,
                    r->r10,
                    r->r11,
                    r->r12,
                    r->r13,
                    r->r14,
                    r->r15,
                    r->rdi,
                    r->rsi,
                    r->rbp,
                    r->rbx,
                    r->rdx,
                    r->rax,
                    r->rcx,
                    r->rsp,
                    r->rip,
                    r->eflags,
                    .cs = (uint16_t)r->cs,
                    .__pad0 = (uint16_t)r->ss,
                    .__fpstate_word = address + VECTOR_OFFSET},
        .mask = mask};
    if (state->stop != MACHINE_RUNNING)
        frame.context.rax = (uint64_t)state->call.number;
    memcpy(bytes, &frame, sizeof frame);
    memcpy(bytes + VECTOR_OFFSET, state->vector, state->vector_bytes);
    if (state->vector_set == NT_X86_XSTATE)
        describe_vector(bytes + VECTOR_OFFSET);
}

bool machine_is_frame(const unsigned char *bytes, uint64_t address, uint64_t *mask)
{
    struct signal_frame frame;
    memcpy(&frame, bytes, sizeof frame);
    *mask = frame.mask;
    return frame.flags <= CONTEXT_FLAGS && frame.link == 0 &&
           frame.context.cs == USER_CODE_SEGMENT &&
           frame.context.__fpstate_word - address < VECTOR_OFFSET;
}

bool machine_aim(const struct layout *layout, int32_t tid, const struct machine_state *state,
                 uint64_t frame, uint64_t function, const uint64_t *arguments)
{
    struct user_regs_struct r = state->registers;
    r.eflags &= ~(uint64_t)DIRECTION_FLAG;
    r.rip = layout->sigreturn;
    r.rsp = frame + 8;
    if (function) {
        r.rip = function;
        r.rsp = frame - 8;
        r.rax = 0;
        r.rdi = arguments[0];
        r.rsi = arguments[1];
        r.rdx = arguments[2];
        r.rcx = arguments[3];
        if (!layout_write(layout, r.rsp, &layout->spill, sizeof layout->spill))
            return false;
    }
    return regset_write(tid, NT_PRSTATUS, &r, sizeof r);
}

void machine_repeat_call(int32_t tid, const struct machine_state *state)
{
    struct user_regs_struct r;
    if (!regset_read(tid, NT_PRSTATUS, &r, sizeof r) || r.orig_rax != SYS_restart_syscall)
        return;
    r.orig_rax = (uint64_t)state->call.number;
    regset_write(tid, NT_PRSTATUS, &r, sizeof r);
}

void machine_forget_wait(int32_t tid)
{
    struct user_regs_struct r;
    if (!regset_read(tid, NT_PRSTATUS, &r, sizeof r) || (int64_t)r.rax != -MACHINE_RESTART_BLOCK)
        return;
    r.rax = (uint64_t)-MACHINE_RESTART_UNHANDLED;
    regset_write(tid, NT_PRSTATUS, &r, sizeof r);
}

bool machine_returned(const struct layout *layout, int32_t tid, uint64_t frame, uint64_t *result)
{
    struct user_regs_struct r;
    if (!regset_read(tid, NT_PRSTATUS, &r, sizeof r) || r.orig_rax != SYS_rt_sigreturn ||
        r.rsp != frame + 8)
        return false;
    layout_read(layout, frame - SPILL_BYTES, result, sizeof *result);
    return true;
}

#endif
