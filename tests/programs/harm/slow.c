/* A library whose constructor holds the loader while the agent wants it, then forks and exits. It
 * prints how long the fork took, and when the exit began. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/base/clock.h"

__attribute__((constructor)) static void start_slowly(void)
{
    int status = -1;
    clock_sleep_ns(100 * MS_NS);
    int64_t began_ns = clock_now_ns();
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    int64_t took_ns = clock_now_ns() - began_ns;
    waitpid(child, &status, 0);
    printf("%lld %lld\n", (long long)took_ns, (long long)clock_now_ns());
    fflush(stdout);
    (getenv("EXIT_AT_ONCE") ? _exit : exit)(status != 0);
}
