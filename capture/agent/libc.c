/* unshare and setns refuse a process with a second thread. And glibc repeats a change of user in
 * every thread, and aborts if one lacks the capability. So the agent's thread ends before such a
 * call, and starts again after it with the caller's new rights. */
#include "capture/agent/libc.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each takes up to three arguments, which are passed on as they are. */
/* clang-format off */
#define EACH_LONE_CALL(X) \
    X(unshare) X(setns) X(setuid) X(setgid) X(seteuid) X(setegid) X(setreuid) X(setregid) \
    X(setresuid) X(setresgid) X(setgroups) X(initgroups)
/* clang-format on */

#define ROW(name) ROW_##name,
enum libc_function {
    EACH_LONE_CALL(ROW) ROW_exit,
    ROW_Exit,
    ROW_prctl,
    ROWS
};

typedef int lone_call(uintptr_t first, uintptr_t second, uintptr_t third);

static struct redirect redirects[ROWS];

/* The agent is linked so that its own references to an export stay within it. */
#define STAND_IN(result, name, ...)                                                                \
    __attribute__((visibility("default"))) result stand_in_##name(__VA_ARGS__) __asm__(#name);     \
    result stand_in_##name(__VA_ARGS__)

static int call_alone(enum libc_function row, uintptr_t first, uintptr_t second, uintptr_t third)
{
    if (!redirects[row].original)
        libc_init();
    bool paused = service_pause();
    int result = ((lone_call *)redirects[row].original)(first, second, third);
    if (paused)
        service_resume();
    return result;
}

#define DEFINE(name)                                                                               \
    STAND_IN(int, name, uintptr_t first, uintptr_t second, uintptr_t third)                        \
    {                                                                                              \
        return call_alone(ROW_##name, first, second, third);                                       \
    }
EACH_LONE_CALL(DEFINE)

/* Forked Python workers end this way, with no exit handlers. */
STAND_IN(void, _exit, int status)
{
    service_exit();
    if (redirects[ROW_exit].original)
        ((void (*)(int))redirects[ROW_exit].original)(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

STAND_IN(void, _Exit, int status)
{
    stand_in__exit(status);
}

/* A program without privileges cannot install a filter before it has given up new ones. Allocators
 * call this as they start, so it must not call dlsym. */
STAND_IN(int, prctl, int option, ...)
{
    unsigned long more[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < 4; i++)
        more[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)
        service_withdraw();
    int (*real)(int, ...) = (int (*)(int, ...))redirects[ROW_prctl].original;
    return real ? real(option, more[0], more[1], more[2], more[3])
                : (int)syscall(SYS_prctl, option, more[0], more[1], more[2], more[3]);
}

#define REDIRECT(function) {.name = #function, .replacement = (void *)stand_in_##function},
static struct redirect redirects[ROWS] = {EACH_LONE_CALL(REDIRECT) REDIRECT(_exit) REDIRECT(_Exit)
                                              REDIRECT(prctl)};

service_thread_maker *libc_init(void)
{
    for (size_t row = 0; row < ROWS; row++)
        redirects[row].original = dlsym(RTLD_NEXT, redirects[row].name);
    return (service_thread_maker *)dlsym(RTLD_NEXT, "pthread_create");
}

/* For dlsym, and for a library that makes such a call before its slots can be reached: in its
 * constructor, or just after. */
static void look(const struct module *module)
{
    for (size_t row = 0; row < ROWS; row++)
        if (module_holds(module, (uintptr_t)redirects[row].original, 1, PF_X) &&
            module_symbol(module, redirects[row].name) == redirects[row].original)
            module_replace_export(module, &redirects[row]);
}

static unsigned hook(struct module *module)
{
    module_redirect(module, redirects, ROWS);
    return 0;
}

const struct agent_source libc_source = {.look = look, .hook = hook};
