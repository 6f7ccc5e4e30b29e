/* stall [sleeper]: spins on the clock. For each SIGUSR1 it prints the longest gap between two
 * readings since the last, in nanoseconds. With an argument it also has a thread asleep in poll, as
 * every CUDA process does. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "model/base/clock.h"

static volatile sig_atomic_t asked;

static void ask(int number)
{
    asked = number;
}

static void *sleep_in_poll(void *unused)
{
    for (;;)
        poll(NULL, 0, -1);
    return unused;
}

int main(int count, char **arguments)
{
    (void)arguments;
    pthread_t sleeper;
    if (count > 1 && pthread_create(&sleeper, NULL, sleep_in_poll, NULL) != 0)
        return 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ask}, NULL);
    puts("ready");
    for (int64_t last_ns = clock_now_ns(), longest_ns = 0;;) {
        for (volatile int work = 0; work < 1000; work++)
            continue;
        int64_t now_ns = clock_now_ns();
        longest_ns = max_ns(longest_ns, now_ns - last_ns);
        last_ns = now_ns;
        if (asked) {
            asked = 0;
            printf("%lld\n", (long long)longest_ns);
            longest_ns = 0;
        }
    }
}
