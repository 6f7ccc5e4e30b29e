/* load LIBRARY PID...: attaches to all at once, as dstop does, and prints for each its result, when
 * the attach began and ended, and the error. With KILL_AT=N it is killed just before the helper's
 * Nth ptrace request, and with KILL_HELPER=1 the helper is too. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/attach/attach.h"
#include "capture/protocol/wire.h"
#include "model/base/clock.h"

static char image[4 << 20];
static size_t image_bytes;
static long kill_at;
static bool kill_helper;
static pid_t own_pid;

long __real_syscall(long number, ...);
long __wrap_syscall(long number, ...);

long __wrap_syscall(long number, ...)
{
    long a[5];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 5; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_ptrace && kill_at > 0 && --kill_at == 0) {
        kill(-own_pid, SIGKILL);
        if (kill_helper)
            kill(getpid(), SIGKILL);
    }
    return __real_syscall(number, a[0], a[1], a[2], a[3], a[4]);
}

static void *attach_one(void *argument)
{
    static const char *const names[] = {"done", "gone", "denied", "unsupported", "busy", "failed"};
    struct error error = {""};
    int32_t pid = (int32_t)strtol(argument, NULL, 10);
    int64_t began_ns = clock_now_ns();
    bool agent = memmem(image, image_bytes, WIRE_WAKE_SYMBOL, sizeof WIRE_WAKE_SYMBOL);
    const struct attach_library library = {"attach-test", image, image_bytes,
                                           agent ? WIRE_WAKE_SYMBOL : NULL};
    enum attach_result result = attach_load(pid, &library, &error);
    printf("%d %s %lld %lld %s\n", pid, names[result], (long long)began_ns,
           (long long)clock_now_ns(), result == ATTACH_DONE ? "" : error.text);
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[64];
    ssize_t got = count > 2 ? read(open(arguments[1], O_RDONLY), image, sizeof image) : -1;
    if (got < 0 || count > 64)
        return 2;
    image_bytes = (size_t)got;
    const char *step = getenv("KILL_AT");
    kill_at = step ? strtol(step, NULL, 10) : 0;
    kill_helper = getenv("KILL_HELPER") != NULL;
    own_pid = getpid();
    setpgid(0, 0);
    for (int i = 2; i < count; i++)
        if (pthread_create(&threads[i], NULL, attach_one, arguments[i]) != 0)
            return 2;
    for (int i = 2; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
