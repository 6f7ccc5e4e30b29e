/* Programs that are hard to attach to, and that notice any harm. `awkward MODE [NUMBER]` prints
 * "ready", repeats the mode's step until SIGUSR1, and prints "ok". */
#ifndef DSTOP_TESTS_PROGRAMS_ATTACH_AWKWARD_H
#define DSTOP_TESTS_PROGRAMS_ATTACH_AWKWARD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct mode {
    const char *name;
    void (*prepare)(void); /* or NULL */
    void (*step)(void);
};

/* Each ends with an empty row. */
extern const struct mode busy_modes[], blocked_modes[], odd_modes[];

extern volatile sig_atomic_t finishing;
extern long number;

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))
_Noreturn void fail(const char *what, const char *file, int line);
int64_t now_ns(void);
void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags);
/* The thread takes no signals. */
void start_thread(void *(*run)(void *));
void say_ready(void);

void malloc_step(void);
void vector_step(void);

#endif
