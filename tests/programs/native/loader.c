/* Runs in the library that the last line of input named, having unloaded the one before. A path
 * after "memfd " is first copied into one. It prints "ready" at first and after each line. */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *load(const char *line)
{
    char path[32];
    if (strncmp(line, "memfd ", 6) != 0)
        return dlopen(line, RTLD_NOW);
    int copy = memfd_create("plugin", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    return sendfile(copy, open(line + 6, O_RDONLY), NULL, 1 << 24) > 0 ? dlopen(path, RTLD_NOW)
                                                                       : NULL;
}

int main(void)
{
    void *library = NULL;
    int (*enter)(void) = NULL;
    char line[4096];
    for (;;) {
        puts("ready");
        fflush(stdout);
        while (enter && poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
            enter();
        if (!fgets(line, sizeof line, stdin))
            return 0;
        line[strcspn(line, "\n")] = '\0';
        if (library)
            dlclose(library);
        if (!(library = load(line)))
            return 1;
        *(void **)&enter = dlsym(library, "enter");
    }
}
