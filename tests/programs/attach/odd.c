/* Modes in a place or a state that attach must refuse, or must cope with. */
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/programs/attach/awkward.h"

static void rest(void)
{
    while (!finishing)
        usleep(20000);
    errno = EDOM;
}

static void rest_in_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    rest();
}

static void handler_step(void)
{
    handle(SIGALRM, rest_in_handler, 0);
    raise(SIGALRM);
}

static int rest_in_loader(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    rest();
    return 1;
}

static void loader_step(void)
{
    dl_iterate_phdr(rest_in_loader, NULL);
}

static void fiber_step(void)
{
    static char stack[1 << 14];
    static ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, rest, 0);
    swapcontext(&home, &fiber);
}

/* It blocks with part of its bytes written, so any stop would make the write come back short. */
static void write_step(void)
{
    static char bytes[1 << 20];
    int ends[2];
    EXPECT(pipe(ends) == 0);
    EXPECT(write(ends[1], bytes, sizeof bytes) > 0 && finishing);
}

static int rest_in_child(void *unused)
{
    (void)unused;
    printf("child %ld\n", syscall(SYS_getpid));
    rest();
    return 0;
}

static void vfork_step(void)
{
    char stack[1 << 18];
    EXPECT(clone(rest_in_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK, NULL) > 0);
}

static volatile sig_atomic_t deaf;

/* Deaf to glibc's own signals too, and on a stack where it cannot be borrowed. */
static void *hold_up_setuid(void *unused)
{
    uint64_t all = ~(UINT64_C(1) << (SIGUSR1 - 1)), before;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    deaf = 1;
    fiber_step();
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    return unused;
}

static void start_deaf_thread(void)
{
    start_thread(hold_up_setuid);
    while (!deaf)
        sched_yield();
}

/* It waits for the other thread under a lock that pthread_create needs. */
static void setuid_step(void)
{
    EXPECT(setuid(getuid()) == 0);
    errno = EDOM;
}

static void install_filter(uint32_t call, uint32_t action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) == 0);
}

static void filter_kills(void)
{
    install_filter(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
}

static void filter_fails(void)
{
    install_filter(SYS_memfd_create, SECCOMP_RET_ERRNO | EPERM);
}

static void filter_harmless(void)
{
    install_filter(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
}

static void be_traced(void)
{
    EXPECT(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
}

static void become_nobody(void)
{
    EXPECT(setgid(65534) == 0 && setuid(65534) == 0);
}

static void lose_proc(void)
{
    EXPECT(unshare(CLONE_NEWNS) == 0 && mount("", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    EXPECT(mount("none", "/proc", "tmpfs", 0, NULL) == 0);
}

static void use_up_descriptors(void)
{
    EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
}

static void *outlive_main(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    rest();
    puts("ok");
    exit(0);
    return unused;
}

static void end_main_step(void)
{
    start_thread(outlive_main);
    pthread_exit(NULL);
}

const struct mode odd_modes[] = {
    {"rest", NULL, rest},
    {"in-handler", NULL, handler_step},
    {"in-loader", NULL, loader_step},
    {"on-fiber", NULL, fiber_step},
    {"half-written", NULL, write_step},
    {"in-setuid", start_deaf_thread, setuid_step},
    {"vfork", NULL, vfork_step},
    {"filter-kills", filter_kills, rest},
    {"filter-fails", filter_fails, rest},
    {"filter-harmless", filter_harmless, rest},
    {"traced", be_traced, rest},
    {"nobody", become_nobody, rest},
    {"no-proc", lose_proc, rest},
    {"no-descriptors", use_up_descriptors, rest},
    {"no-main", NULL, end_main_step},
    {0},
};
