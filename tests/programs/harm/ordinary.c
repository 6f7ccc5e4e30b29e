/* Ordinary things that a program does, each of which works without dstop.
 *
 * `ordinary` says "ready" and makes a range every 5 ms. Each line of input is a step to take, and
 * is answered with "ok" and a number, or with what went wrong. Its arguments are steps that it
 * takes before it is ready. It ends with its input. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/base/clock.h"

enum {
    NOBODY = 65534
};

static int frame_ms = 5;
static char **rest; /* of the arguments */
static char library[512];
static nvtxRangeId_t span;

/* Each step returns a number that is not negative, if it worked. */

static int64_t install(struct sock_filter *rules, unsigned short count)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules});
}

static int64_t filter(const char *number, uint32_t action)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)strtoul(number, NULL, 10), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    return install(rules, 4);
}

static int64_t deny(const char *number)
{
    return filter(number, SECCOMP_RET_KILL_PROCESS);
}

/* As Docker's default profile does. */
static int64_t refuse(const char *number)
{
    return filter(number, SECCOMP_RET_ERRNO | EPERM);
}

static int64_t become_rest(const char *unused)
{
    (void)unused;
    return execvp(rest[0], rest);
}

static void name_child(void)
{
    nvtxNameOsThreadA((uint32_t)getpid(), "worker");
    nvtxDomainCreateA("of the child");
    nvtxMarkA("forked");
}

static int64_t name_children(const char *unused)
{
    (void)unused;
    return -pthread_atfork(NULL, NULL, name_child);
}

static int64_t await(pid_t child, int64_t result)
{
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0 ? result : -1;
}

/* The child loads a library, for which it needs every lock of the loader's. */
static int64_t time_fork(const char *path)
{
    int64_t began_ns = clock_now_ns();
    pid_t child = fork();
    if (child == 0)
        _exit(path[0] && !dlopen(path, RTLD_NOW));
    return await(child, clock_now_ns() - began_ns);
}

static int64_t time_dlopen(const char *path)
{
    int64_t began_ns = clock_now_ns();
    void *handle = dlopen(path, RTLD_NOW);
    return handle && dlclose(handle) == 0 ? clock_now_ns() - began_ns : -1;
}

static int64_t time_exit(const char *unused)
{
    (void)unused;
    printf("ok %lld\n", (long long)clock_now_ns());
    exit(0);
}

static int64_t lock_memory(const char *unused)
{
    (void)unused;
    return mlockall(MCL_CURRENT | MCL_FUTURE);
}

static int64_t allocate(const char *mebibytes)
{
    static void *volatile block;
    block = malloc(strtoul(mebibytes, NULL, 10) << 20);
    int64_t result = block ? 0 : -1;
    free(block);
    return result;
}

static void *nothing(void *unused)
{
    return unused;
}

static int64_t make_thread(const char *unused)
{
    (void)unused;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, nothing, NULL);
    return errno ? -1 : -pthread_join(thread, NULL);
}

static int64_t leave_users(const char *unused)
{
    (void)unused;
    return unshare(CLONE_NEWUSER);
}

/* It keeps its capabilities, in this thread alone, for a last change of group. */
static int64_t drop_root(const char *unused)
{
    (void)unused;
    struct __user_cap_header_struct head = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2];
    if (prctl(PR_SET_KEEPCAPS, 1) || setresuid(NOBODY, NOBODY, NOBODY) ||
        syscall(SYS_capget, &head, caps))
        return -1;
    caps[0].effective = caps[0].permitted;
    return syscall(SYS_capset, &head, caps) ? -1 : setresgid(NOBODY, NOBODY, NOBODY);
}

/* COUNT, or COUNT,LENGTH; of long ones only every hundredth is used. */
static int64_t register_strings(const char *count_and_length)
{
    char *end, name[1000];
    long count = strtol(count_and_length, &end, 10), length = strtol(end + (*end != 0), NULL, 10);
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%*s %ld", (int)length, "string", i);
        nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                            .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                            .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
        attributes.message.registered = nvtxDomainRegisterStringA(NULL, name);
        if (length && i % 100 != 0)
            continue;
        nvtxRangePushEx(&attributes);
        nvtxRangePop();
    }
    return count;
}

static void *load_for_ever(void *unused)
{
    while (time_dlopen(library) >= 0)
        continue;
    abort();
    return unused;
}

static int64_t keep_loading(const char *path)
{
    pthread_t thread;
    snprintf(library, sizeof library, "%s", path);
    return -pthread_create(&thread, NULL, load_for_ever, NULL);
}

static int64_t push(const char *name)
{
    char copy[256];
    snprintf(copy, sizeof copy, "%s", name);
    nvtxRangePushA(copy);
    explicit_bzero(copy, sizeof copy);
    return 0;
}

static int64_t pop(const char *unused)
{
    (void)unused;
    nvtxRangePop();
    return 0;
}

static int64_t start(const char *name)
{
    span = nvtxRangeStartA(name);
    return 0;
}

static int64_t end(const char *unused)
{
    (void)unused;
    nvtxRangeEnd(span);
    return 0;
}

static int64_t set_pace(const char *milliseconds)
{
    frame_ms = (int)strtol(milliseconds, NULL, 10);
    return 0;
}

static int64_t run_command(const char *command)
{
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/bin/sh", "sh", "-c", command, NULL));
    return await(child, 0);
}

/* With a libcuda that is preloaded. */
static int64_t start_cuda(const char *unused)
{
    (void)unused;
    int (*init)(unsigned);
    *(void **)&init = dlsym(RTLD_DEFAULT, "cuInit");
    return init ? -init(0) : -1;
}

static int64_t quit(const char *unused)
{
    (void)unused;
    exit(0);
}

static const struct {
    const char *name;
    int64_t (*take)(const char *value);
} steps[] = {
    {"deny", deny},
    {"refuse", refuse},
    {"exec", become_rest},
    {"atfork", name_children},
    {"fork", time_fork},
    {"dlopen", time_dlopen},
    {"exit", time_exit},
    {"mlockall", lock_memory},
    {"malloc", allocate},
    {"thread", make_thread},
    {"unshare", leave_users},
    {"drop-root", drop_root},
    {"push", push},
    {"strings", register_strings},
    {"pop", pop},
    {"keep-loading", keep_loading},
    {"start", start},
    {"end", end},
    {"pace", set_pace},
    {"sh", run_command},
    {"quit", quit},
    {"cuda", start_cuda},
};

/* NAME, or NAME:VALUE. */
static int64_t take(const char *step)
{
    size_t length = strcspn(step, ":");
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (strlen(steps[i].name) == length && strncmp(step, steps[i].name, length) == 0)
            return steps[i].take(step + length + (step[length] == ':'));
    errno = ENOSYS;
    return -1;
}

/* It does not use stdio, which would allocate: a filter may deny what that takes. */
static bool answer(int64_t result)
{
    char line[128];
    int length = result < 0 ? snprintf(line, sizeof line, "%s\n", strerror(errno))
                            : snprintf(line, sizeof line, "ok %lld\n", (long long)result);
    return write(STDOUT_FILENO, line, (size_t)length) == length;
}

int main(int count, char **arguments)
{
    (void)count;
    for (rest = arguments + 1; *rest;)
        if (take(*rest++) < 0)
            return answer(-1) + 1;
    if (frame_ms >= 0)
        nvtxMarkA("ready");
    if (write(STDOUT_FILENO, "ready\n", 6) != 6)
        return 1;
    for (;;) {
        int woken;
        while ((woken = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, frame_ms)) == 0) {
            nvtxRangePushA("frame");
            nvtxRangePop();
        }
        char line[1024];
        ssize_t got = woken > 0 ? read(STDIN_FILENO, line, sizeof line) : -1;
        if (got <= 0)
            return got < 0;
        line[got - 1] = '\0';
        if (!answer(take(line)))
            return 1;
    }
}
