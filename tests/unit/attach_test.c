/* The parts of attach that need no ptrace: seccomp programs, blocking calls and messages. */
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/syscall.h>

#include "capture/attach/machine.h"
#include "capture/attach/permissions.h"
#include "capture/attach/seccomp.h"
#include "tests/support/unit.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define JUMP(test, value, yes, no) BPF_JUMP(BPF_JMP | BPF_K | (test), value, yes, no)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

TEST(a_filter_is_followed_along_every_path)
{
    const struct sock_filter program[] = {
        LOAD(arch),
        JUMP(BPF_JEQ, machine.audit_arch, 1, 0),
        RETURN(SECCOMP_RET_KILL_THREAD),
        LOAD(nr),
        JUMP(BPF_JGE, 100, 0, 1),
        RETURN(SECCOMP_RET_ERRNO | 1),
        JUMP(BPF_JEQ, 7, 0, 1),
        RETURN(SECCOMP_RET_KILL_PROCESS),
        JUMP(BPF_JEQ, 8, 0, 3),
        LOAD(args),
        JUMP(BPF_JEQ, 12345, 0, 1),
        RETURN(SECCOMP_RET_TRAP),
        RETURN(SECCOMP_RET_ALLOW),
    };
    for (uint32_t number = 0; number < 200; number++)
        assert_int_equal(seccomp_may_kill(program, COUNT_OF(program), number),
                         number == 7 || number == 8);
}

static enum wait_kind classify(int64_t number, uint64_t second, uint64_t third, uint64_t fourth)
{
    return wait_calls_classify(0, 0, &(struct wait_call){number, {0, second, third, fourth}, 0});
}

TEST(locks_and_unknown_calls_are_unsafe)
{
    assert_int_equal(classify(SYS_futex, FUTEX_WAIT_PRIVATE, 2, 0), WAIT_UNSAFE);
    assert_int_equal(classify(SYS_futex, FUTEX_LOCK_PI, 0, 0), WAIT_UNSAFE);
    assert_int_equal(classify(SYS_futex, FUTEX_WAIT_PRIVATE, 0, 0), WAIT_WORK);
    assert_int_equal(classify(SYS_futex, FUTEX_WAIT_BITSET_PRIVATE, 2, 0), WAIT_WORK);
    assert_int_equal(classify(SYS_ioctl, 0, 0, 0), WAIT_UNSAFE);
    assert_int_equal(classify(SYS_write, 0, 0, 0), WAIT_UNSAFE);
}

TEST(a_timeout_is_seen_whatever_the_upper_half_of_its_register_holds)
{
    assert_int_equal(classify(SYS_epoll_pwait, 0, 0, UINT32_MAX), WAIT_REPEATS);
    assert_int_equal(classify(SYS_epoll_pwait, 0, 0, UINT64_MAX), WAIT_REPEATS);
    assert_int_equal(classify(SYS_epoll_pwait, 0, 0, UINT64_MAX << 32 | 500), WAIT_REWINDS);
}

TEST(each_refusal_names_its_fix)
{
    const struct {
        struct permissions_facts facts;
        const char *words;
    } cases[] = {
        {{41, 1, .same_user = true},
         "ptrace_scope is 1, so only root may attach. Run: sudo dstop -p 41"},
        {{41, 2, .same_user = true}, "kernel.yama.ptrace_scope=0"},
        {{41, 3, .root = true, .may_trace_any = true}, "dstop run -- COMMAND"},
        {{41, 1, .root = true}, "--cap-add SYS_PTRACE"},
        {{41, 0, .root = true, .may_trace_any = true}, "on the host"},
        {{41, 1, .same_user = false}, "another user. Run: sudo dstop -p 41"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        permissions_describe(&cases[i].facts, &error);
        assert_non_null(strstr(error.text, cases[i].words));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_is_followed_along_every_path),
        cmocka_unit_test(locks_and_unknown_calls_are_unsafe),
        cmocka_unit_test(a_timeout_is_seen_whatever_the_upper_half_of_its_register_holds),
        cmocka_unit_test(each_refusal_names_its_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
