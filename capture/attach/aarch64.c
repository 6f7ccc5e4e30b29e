/* Registers, calls and signal frames on aarch64. A borrowed call returns into the vDSO's
 * rt_sigreturn. Pointer authentication needs nothing, because a callee signs its own return
 * address; BTI needs only that the thread is not left in the middle of a branch. */
#include "capture/attach/machine.h"

#ifdef __aarch64__

#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <string.h>

#include "capture/attach/regset.h"

const struct machine_facts machine = {EM_AARCH64, AUDIT_ARCH_AARCH64, true, -1728};

/* The kernel's interface, spelt out because older headers lack parts of it. */
enum {
    SET_SVE = 0x405,
    SET_STREAMING_SVE = 0x40b,
    SET_MATRIX = 0x40c,
    SET_GUARDED_STACK = 0x410,
    RECORD_FPSIMD = 0x46508001,
    RECORD_SVE = 0x53564501,
    HOLDS_SVE = 1,
    BRANCH_TYPE = 3 << 10,
};
static const uint32_t svc = 0xd4000001, mov_x8_sigreturn = 0xd2801168;

struct set_header {
    uint32_t size, max_size;
    uint16_t length_bytes, max_length_bytes, flags, reserved;
};

struct signal_frame {
    unsigned char info[128];
    uint64_t flags, link;
    stack_t alternate_stack;
    uint64_t mask;
    unsigned char unused[128];
    uint64_t fault_address;
    struct user_regs_struct registers;
    _Alignas(16) struct {
        uint32_t kind, size, status, control;
        unsigned char vectors[512];
    } fpsimd;
};

struct sve_record {
    uint32_t kind, size;
    uint16_t length_bytes, reserved[3];
};

/* What a frame has room for, beside the FPSIMD record and the end mark. */
enum {
    SVE_ROOM_BYTES = 4096 - 528 - 16 - sizeof(struct sve_record)
};

bool machine_find_return(struct layout *layout)
{
    const uint32_t sigreturn[] = {mov_x8_sigreturn, svc};
    layout->sigreturn = layout_find_code(layout, layout->vdso, sigreturn, sizeof sigreturn);
    return layout->sigreturn != 0;
}

static bool set_call_number(int32_t tid, int number)
{
    return regset_write(tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
}

static bool is_svc(const struct layout *layout, uint64_t address)
{
    uint32_t instruction;
    return layout_read(layout, address, &instruction, sizeof instruction) && instruction == svc;
}

/* The result has replaced the first argument. The kernel has a copy, and shows it in /proc while
 * the thread has a call number, which it has dropped by now. */
static bool recover_first_argument(const struct layout *layout, int32_t tid,
                                   struct machine_state *state)
{
    struct wait_call call;
    bool found = set_call_number(tid, (int)state->call.number) &&
                 wait_calls_peek(layout->pid, tid, &call) && call.number >= 0;
    set_call_number(tid, -1);
    if (found)
        state->registers.regs[0] = call.arguments[0];
    return found;
}

bool machine_read(const struct layout *layout, int32_t tid, struct machine_state *state)
{
    struct user_regs_struct *r = &state->registers;
    if (regset_read(tid, NT_PRSTATUS, r, sizeof *r) != sizeof *r ||
        !regset_read(tid, NT_ARM_TLS, &state->thread_pointer, sizeof state->thread_pointer))
        return false;
    state->call.number = (int64_t)r->regs[8];
    state->stop = MACHINE_RUNNING;
    if (is_svc(layout, r->pc)) { /* the kernel has stepped back already */
        state->stop = MACHINE_RESTARTS;
    } else if ((int64_t)r->regs[0] == -EINTR && wait_calls_can_repeat(state->call.number) &&
               is_svc(layout, r->pc - sizeof svc) && recover_first_argument(layout, tid, state)) {
        state->stop = MACHINE_BROKEN;
        r->pc -= sizeof svc;
    }
    memcpy(state->call.arguments, r->regs, sizeof state->call.arguments);
    state->pc = r->pc;
    state->sp = r->sp;
    return true;
}

static bool uses_newer_state(int32_t tid)
{
    struct set_header header;
    uint64_t guarded[3];
    return (regset_read(tid, SET_STREAMING_SVE, &header, sizeof header) &&
            header.flags & HOLDS_SVE) ||
           (regset_read(tid, SET_MATRIX, &header, sizeof header) && header.size > sizeof header) ||
           (regset_read(tid, SET_GUARDED_STACK, guarded, sizeof guarded) && guarded[0] & 1);
}

/* 32 vectors, 16 predicates and the first-fault register, in whole 16-byte units. */
static size_t sve_bytes(size_t length_bytes)
{
    return (32 * length_bytes + 17 * (length_bytes / 8) + 15) & ~(size_t)15;
}

bool machine_read_vector(int32_t tid, struct machine_state *state)
{
    struct set_header header;
    if (uses_newer_state(tid))
        return false;
    /* A system call gives up all of SVE's state but the part that is also FPSIMD's. */
    if (state->stop == MACHINE_RUNNING && regset_read(tid, SET_SVE, &header, sizeof header) &&
        header.flags & HOLDS_SVE) {
        state->vector_set = SET_SVE;
        state->vector_bytes = regset_read(tid, SET_SVE, state->vector, header.size);
        return state->vector_bytes > 0 && sve_bytes(header.length_bytes) <= SVE_ROOM_BYTES;
    }
    state->vector_set = NT_PRFPREG;
    state->vector_bytes =
        regset_read(tid, NT_PRFPREG, state->vector, sizeof(struct user_fpsimd_struct));
    return state->vector_bytes > 0;
}

/* Both layouts end with the status and control words. */
static void add_vector(const struct machine_state *state, struct signal_frame *frame,
                       unsigned char *after)
{
    const unsigned char *from = state->vector;
    size_t length_bytes = 16, all_bytes = sizeof frame->fpsimd.vectors;
    if (state->vector_set == SET_SVE) {
        struct set_header header;
        memcpy(&header, from, sizeof header);
        from += sizeof header;
        length_bytes = header.length_bytes;
        all_bytes = sve_bytes(length_bytes);
        struct sve_record record = {
            RECORD_SVE, (uint32_t)(sizeof record + all_bytes), header.length_bytes, {0}};
        memcpy(after, &record, sizeof record);
        memcpy(after + sizeof record, from, all_bytes);
    }
    for (size_t i = 0; i < 32; i++)
        memcpy(frame->fpsimd.vectors + 16 * i, from + length_bytes * i, 16);
    memcpy(&frame->fpsimd.status, from + all_bytes, sizeof(uint32_t));
    memcpy(&frame->fpsimd.control, from + all_bytes + sizeof(uint32_t), sizeof(uint32_t));
}

void machine_build_frame(const struct layout *layout, const struct machine_state *state,
                         uint64_t mask, uint64_t address, unsigned char *bytes)
{
    (void)layout, (void)address;
    struct signal_frame frame = {
        /* Not a valid setting, so the thread's alternate stack stays as it is. */
        .alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
        .mask = mask,
        .fault_address = UINT64_MAX, /* tells it from the kernel's */
        .registers = state->registers,
        .fpsimd = {.kind = RECORD_FPSIMD, .size = sizeof frame.fpsimd}};
    if (state->stop != MACHINE_RUNNING)
        frame.registers.regs[8] = (uint64_t)state->call.number;
    add_vector(state, &frame, bytes + sizeof frame);
    memcpy(bytes, &frame, sizeof frame);
}

bool machine_is_frame(const unsigned char *bytes, uint64_t address, uint64_t *mask)
{
    struct signal_frame frame;
    memcpy(&frame, bytes, offsetof(struct signal_frame, fpsimd.vectors));
    *mask = frame.mask;
    return address % 16 == 0 && frame.fpsimd.kind == RECORD_FPSIMD &&
           frame.fpsimd.size == sizeof frame.fpsimd && frame.fault_address != UINT64_MAX;
}

bool machine_aim(const struct layout *layout, int32_t tid, const struct machine_state *state,
                 uint64_t frame, uint64_t function, const uint64_t *arguments)
{
    struct user_regs_struct r = state->registers;
    r.pstate &= ~(uint64_t)BRANCH_TYPE;
    r.pc = function ? function : layout->sigreturn;
    r.sp = frame;
    r.regs[30] = layout->sigreturn;
    if (function)
        memcpy(r.regs, arguments, MACHINE_ARGUMENTS * sizeof *arguments);
    /* In this order: between the two, a pending rt_sigreturn still finds its frame. */
    return regset_write(tid, NT_PRSTATUS, &r, sizeof r) && set_call_number(tid, -1);
}

void machine_repeat_call(int32_t tid, const struct machine_state *state)
{
    struct user_regs_struct r;
    if (!regset_read(tid, NT_PRSTATUS, &r, sizeof r) || r.regs[8] != SYS_restart_syscall)
        return;
    r.regs[8] = (uint64_t)state->call.number;
    regset_write(tid, NT_PRSTATUS, &r, sizeof r);
    set_call_number(tid, (int)state->call.number);
}

void machine_forget_wait(int32_t tid)
{
    struct user_regs_struct r;
    if (!regset_read(tid, NT_PRSTATUS, &r, sizeof r) ||
        (int64_t)r.regs[0] != -MACHINE_RESTART_BLOCK)
        return;
    r.regs[0] = (uint64_t)-MACHINE_RESTART_UNHANDLED;
    regset_write(tid, NT_PRSTATUS, &r, sizeof r);
}

bool machine_returned(const struct layout *layout, int32_t tid, uint64_t frame, uint64_t *result)
{
    struct user_regs_struct r;
    if (!regset_read(tid, NT_PRSTATUS, &r, sizeof r) || r.sp != frame ||
        r.pc != layout->sigreturn + 2 * sizeof svc)
        return false;
    *result = r.regs[0];
    return true;
}

#endif
