/* What differs between architectures: x86_64.c and aarch64.c each define all of this. */
#ifndef DSTOP_CAPTURE_ATTACH_MACHINE_H
#define DSTOP_CAPTURE_ATTACH_MACHINE_H

#include <sys/user.h>

#include "capture/attach/layout.h"
#include "capture/attach/wait_calls.h"

enum {
    MACHINE_VECTOR_BYTES = 16384,
    MACHINE_FRAME_BYTES = MACHINE_VECTOR_BYTES + 1024,
    MACHINE_RED_ZONE_BYTES = 128,
    MACHINE_ARGUMENTS = 4,
    /* The kernel's own results for a call that it will take up again. */
    MACHINE_RESTART_FIRST = 512,
    MACHINE_RESTART_UNHANDLED = 514,
    MACHINE_RESTART_BLOCK = 516,
};

struct machine_facts {
    uint16_t elf_machine;
    uint32_t audit_arch;
    /* A stop does not show whether the kernel means to resume a wait or to issue it again, nor
     * whether an EINTR is the stop's own or that of a handler which has just returned. */
    bool hides_resumption;
    int64_t thread_block_offset; /* from the thread pointer to the KiB that holds glibc's tid */
};
extern const struct machine_facts machine;

enum machine_stop {
    MACHINE_RUNNING,  /* not in a system call, or done with one */
    MACHINE_RESTARTS, /* in one that the kernel will take up again */
    MACHINE_BROKEN,   /* in one that the stop made fail with EINTR */
};

struct machine_state {
    /* Unless MACHINE_RUNNING, these stand just before the system call, ready to make it. */
    struct user_regs_struct registers;
    enum machine_stop stop;
    struct wait_call call; /* unless MACHINE_RUNNING */
    uint64_t pc, sp, thread_pointer;
    int vector_set;
    size_t vector_bytes;
    _Alignas(16) unsigned char vector[MACHINE_VECTOR_BYTES];
};

/* Finds the code that a borrowed thread returns through. */
bool machine_find_return(struct layout *layout);

/* These two read a thread in a stop that is not a system call stop. The second also fails for a
 * state that no frame could bring back. */
bool machine_read(const struct layout *layout, int32_t tid, struct machine_state *state);
bool machine_read_vector(int32_t tid, struct machine_state *state);

/* Lays out, in `bytes`, what rt_sigreturn at `address` needs to bring back `state` and `mask`. It
 * issues `state->call` afresh, because rt_sigreturn makes the kernel forget a half-done wait. */
void machine_build_frame(const struct layout *layout, const struct machine_state *state,
                         uint64_t mask, uint64_t address, unsigned char *bytes);
/* Whether a signal frame of the kernel's starts at `bytes`, of which a KiB is readable. */
bool machine_is_frame(const unsigned char *bytes, uint64_t address, uint64_t *mask);

/* Points the thread at a function that will return into the frame, or with `function` 0 straight
 * at the frame. Drops a system call that it is about to make. Safe if cut short at any point. */
bool machine_aim(const struct layout *layout, int32_t tid, const struct machine_state *state,
                 uint64_t frame, uint64_t function, const uint64_t *arguments);
/* At the stop on the way into restart_syscall: makes it the call in `state` again. */
void machine_repeat_call(int32_t tid, const struct machine_state *state);
/* At the stop on the way out of a broken wait: has the kernel issue it again, not resume it. */
void machine_forget_wait(int32_t tid);
/* At a system call stop: whether that function has returned, and with what. */
bool machine_returned(const struct layout *layout, int32_t tid, uint64_t frame, uint64_t *result);

#endif
