/* A library whose constructor does what HOOK in the target's environment says. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int *volatile nowhere;

__attribute__((constructor)) static void on_load(void)
{
    const char *hook = getenv("HOOK");
    hook = hook ? hook : "";
    if (strcmp(hook, "crash") == 0)
        *nowhere = 1;
    else if (strcmp(hook, "exit") == 0)
        _exit(0);
    else if (*hook)
        kill(getpid(), (int)strtol(hook, NULL, 10));
    errno = write(STDOUT_FILENO, "loaded\n", 7) < 0 ? EIO : ERANGE;
}
