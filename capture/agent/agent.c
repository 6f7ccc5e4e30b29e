/* The entry points, the thread, fork and exit.
 *
 * A preloaded agent, and any agent in a forked child, is dormant: no thread and no descriptor. A
 * second thread would break a shell, `unshare` or `setpriv`, so it wakes only when the process uses
 * NVTX or CUDA or makes a thread of its own. The first agent in the loader's list owns the hooks; a
 * later one only wakes it. */
#include "capture/agent/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/agent/core/window.h"
#include "capture/agent/core/writer.h"
#include "capture/agent/cupti/driver.h"
#include "capture/agent/nvtx/registry.h"
#include "capture/agent/nvtx/tables.h"

#define EXPORT __attribute__((visibility("default")))
#define SECOND_NS INT64_C(1000000000)
enum {
    LOCK_WAIT_S = 3,
    STACK_BYTES = 1 << 20,
    EAGER_CHILD_S = 60
};

EXPORT void dstop_agent_wake(void);
EXPORT int InitializeInjection(void);
EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));

typedef int thread_maker(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static thread_maker *make_thread;
static void (*real_exit)(int), (*owners_wake)(void);
static bool owner, preloaded, locked_for_fork;
static int64_t loaded_ns, eager_until_ns;
static uint32_t eager_sources;

static struct wire_control *_Atomic control; /* set while the thread runs */
static _Atomic pid_t thread_id, process_id;
static _Atomic uint32_t leaving, left;

bool agent_lock(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LOCK_WAIT_S;
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

void agent_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool agent_rival(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0] && !strstr(value, "dstop-agent");
}

bool agent_starting_up(void)
{
    return preloaded && writer_now_ns() - loaded_ns < SECOND_NS;
}

static void futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t most_ns)
{
    struct timespec timeout = {most_ns / SECOND_NS, most_ns % SECOND_NS};
    syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout, NULL, 0);
}

static void futex_ring(_Atomic uint32_t *word)
{
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

/* The main thread has called pthread_exit, which hides /proc/self/exe, and the others have ended.
 */
static bool is_last_thread(void)
{
    struct stat tasks;
    char target[1];
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 2 + 2 &&
           readlink("/proc/self/exe", target, sizeof target) < 0 && errno == ENOENT;
}

static void *run(void *shared)
{
    struct wire_request *request = &((struct wire_control *)shared)->request;
    thread_id = (pid_t)syscall(SYS_gettid);
    prctl(PR_SET_NAME, "dstop-agent");
    for (;;) {
        uint32_t bell = request->bell;
        if (leaving || is_last_thread())
            break;
        pthread_mutex_lock(&lock);
        int64_t sleep_ns = window_step();
        agent_unlock();
        futex_wait(&request->bell, bell, sleep_ns);
    }
    pthread_mutex_lock(&lock);
    window_exit();
    agent_unlock();
    futex_ring(&left);
    return NULL;
}

/* With all signals blocked, and without the real-time priority of the thread that woke it. */
static bool start_thread(struct wire_control *shared)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
    pthread_attr_setschedpolicy(&attributes, SCHED_OTHER);
    pthread_t thread;
    bool started = make_thread(&thread, &attributes, run, shared) == 0 ||
                   make_thread(&thread, NULL, run, shared) == 0;
    if (started)
        pthread_detach(thread);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

/* Safe in a signal handler and after vfork. */
static void leave(void)
{
    struct wire_control *shared = control;
    if (!shared || getpid() != process_id || syscall(SYS_gettid) == thread_id)
        return;
    int saved = errno;
    leaving = 1;
    futex_ring(&shared->request.bell);
    for (int64_t since_ns = writer_now_ns();
         !left && writer_now_ns() - since_ns < LOCK_WAIT_S * SECOND_NS;)
        futex_wait(&left, 0, SECOND_NS / 10);
    errno = saved;
}

void agent_wake(void)
{
    uint32_t dormant = WRITER_DORMANT;
    if (!owner || !atomic_compare_exchange_strong(&writer_sources, &dormant, 0))
        return;
    int saved = errno;
    if (agent_lock()) {
        process_id = getpid();
        struct wire_control *shared =
            window_init(writer_now_ns() < eager_until_ns ? eager_sources : 0);
        if (shared && start_thread(shared))
            control = shared;
        else
            writer_sources = 0;
        agent_unlock();
    }
    errno = saved;
}

/* A child forked while the agent's thread is in the loader would inherit its lock. */
static void before_fork(void)
{
    int saved = errno;
    bool locked = agent_lock();
    registry_before_fork();
    locked_for_fork = locked;
    errno = saved;
}

static void after_fork_in_parent(void)
{
    bool locked = locked_for_fork;
    registry_after_fork(false);
    if (locked)
        agent_unlock();
}

static void after_fork_in_child(void)
{
    int saved = errno;
    if (control) {
        eager_sources = window_sources();
        eager_until_ns = writer_now_ns() + EAGER_CHILD_S * SECOND_NS;
    }
    control = NULL;
    thread_id = 0;
    leaving = left = 0;
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    window_after_fork();
    driver_after_fork();
    registry_after_fork(true);
    errno = saved;
}

static int find_owner(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct module module;
    module_describe(&module, info);
    owners_wake = (void (*)(void))module_symbol(&module, WIRE_WAKE_SYMBOL);
    owner = module_holds(&module, (uintptr_t)find_owner, 1, PF_X);
    preloaded = owner && strncmp(module.path, "/proc/", 6) != 0;
    return owners_wake || owner;
}

/* Another library's constructor can reach an entry point before ours has run. */
static void set_up(void)
{
    int saved = errno;
    make_thread = (thread_maker *)dlsym(RTLD_NEXT, "pthread_create");
    real_exit = (void (*)(int))dlsym(RTLD_NEXT, "_exit");
    loaded_ns = writer_now_ns();
    dl_iterate_phdr(find_owner, NULL);
    owner = owner && make_thread && writer_init() &&
            pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0 &&
            atexit(leave) == 0;
    const char *eager = preloaded ? getenv(WIRE_EAGER_VARIABLE) : NULL;
    eager_sources = eager ? (uint32_t)strtoul(eager, NULL, 10) & ~WRITER_DORMANT : 0;
    eager_until_ns = INT64_MAX;
    errno = saved;
}

static void wake(void)
{
    pthread_once(&once, set_up);
    agent_wake();
}

void dstop_agent_wake(void)
{
    wake();
}

static int is_attached_copy(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct module module;
    module_describe(&module, info);
    return module_holds(&module, (uintptr_t)find_owner, 1, PF_X) &&
           strncmp(module.path, "/proc/", 6) == 0;
}

__attribute__((constructor)) static void on_load(void)
{
    pthread_once(&once, set_up);
    if (owners_wake && dl_iterate_phdr(is_attached_copy, NULL))
        owner ? agent_wake() : owners_wake();
}

void agent_watch_exit(void)
{
    atexit(leave);
}

/* The CUDA driver calls this from cuInit, because of CUDA_INJECTION64_PATH. */
int InitializeInjection(void)
{
    int saved = errno;
    wake();
    driver_announce();
    if (control && window_sources() && agent_lock()) {
        window_cuda_starting();
        agent_unlock();
    }
    errno = saved;
    return 1;
}

/* NVTX calls this at a module's first use, because of NVTX_INJECTION64_PATH. */
int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
    wake();
    return owner && tables_inject(get_export_table);
}

/* These three stand in front of libc's only when the agent is preloaded. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *argument)
{
    wake();
    return make_thread ? make_thread(thread, attributes, routine, argument) : EAGAIN;
}

static _Noreturn void leave_and_exit(int status)
{
    leave();
    if (real_exit)
        real_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

EXPORT void _exit(int status)
{
    leave_and_exit(status);
}

EXPORT void _Exit(int status)
{
    leave_and_exit(status);
}

void agent_redirects(struct redirect *redirects)
{
    redirects[0] = (struct redirect){"_exit", (void *)real_exit, (void *)leave_and_exit};
    redirects[1] = (struct redirect){"_Exit", (void *)real_exit, (void *)leave_and_exit};
}
