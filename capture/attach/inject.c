/* memfd_create, dlopen, close and the library's start, on a borrowed thread. Nothing is written to
 * the target's file systems or to its code. Runs in the helper process, without the allocator. */
#include "capture/attach/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/attach/layout_scan.h"
#include "model/base/clock.h"

/* Asks for an executable memfd where vm.memfd_noexec is 1; kernels before 6.3 refuse the flag. */
#define MEMFD_EXECUTABLE 0x10U

struct injection {
    struct tracee *tracee;
    uint64_t errno_address;
    struct error *error;
};

static bool put_text(const struct tracee *tracee, const char *text)
{
    char padded[TRACEE_TEXT_BYTES] = "";
    snprintf(padded, sizeof padded, "%s", text);
    return layout_write(tracee->layout, tracee->text, padded, sizeof padded);
}

/* Returns the call's result, or minus its errno. */
static int system_call(const struct injection *injection, uint64_t number, uint64_t first,
                       uint64_t second)
{
    const struct layout *layout = injection->tracee->layout;
    uint64_t result;
    int cause = ESRCH;
    if (!tracee_call(injection->tracee, layout->syscall, (uint64_t[]){number, first, second, 0},
                     &result))
        return -cause;
    if ((int)result >= 0)
        return (int)result;
    layout_read(layout, injection->errno_address, &cause, sizeof cause);
    return -cause;
}

static int create_file(const struct injection *injection, const char *name)
{
    uint64_t text = injection->tracee->text, flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    if (!put_text(injection->tracee, name))
        return -ESRCH;
    int fd = system_call(injection, SYS_memfd_create, text, flags | MEMFD_EXECUTABLE);
    return fd == -EINVAL ? system_call(injection, SYS_memfd_create, text, flags) : fd;
}

static bool fill_file(const struct injection *injection, int target_fd,
                      const struct attach_library *library)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", injection->tracee->tid, target_fd);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool filled = fd >= 0 &&
                  write(fd, library->image, library->size_bytes) == (ssize_t)library->size_bytes &&
                  fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) == 0;
    if (!filled)
        error_set(injection->error, "cannot hand it the agent: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    return filled;
}

/* The loader knows a library by its path, so each gets a new one: the time, spelt in steps that
 * lead nowhere. Where the target can see the helper, the path also goes through the helper's
 * folder and so dies with it; else a debugger would later open whatever has that number by then. */
static bool choose_path(const struct injection *injection, int fd)
{
    char steps[2 * 48 + 1] = "", *end = steps, detour[32], path[TRACEE_TEXT_BYTES];
    uint64_t now_us = (uint64_t)clock_now_ns() / 1000;
    for (int bit = 0; bit < 48; bit++)
        end = stpcpy(end, now_us >> bit & 1 ? "./" : "/");
    snprintf(detour, sizeof detour, "%d/../", getpid());
    const char *detours[] = {detour, ""};
    for (size_t i = 0; i < COUNT_OF(detours); i++) {
        snprintf(path, sizeof path, "/proc/%sthread-self/fd/%s%d", detours[i], steps, fd);
        if (put_text(injection->tracee, path) &&
            system_call(injection, SYS_faccessat, (uint64_t)AT_FDCWD, injection->tracee->text) == 0)
            return true;
    }
    return error_set(injection->error, "it has no /proc of its own to load the agent through. "
                                       "Mount one, or start it with: dstop run -- COMMAND");
}

void inject_explain_start(int32_t pid, int cause, struct error *error)
{
    if (cause == EBUSY)
        error_set(error, "another dstop is recording it. Wait for that one, or quit it");
    else if (cause == ENOSYS)
        error_set(error, "the agent cannot work with its C library. Please report this, with what "
                         "`ldd --version` prints there");
    else
        error_set(error,
                  "the agent could not start%s: %s. It needs a thread, a descriptor and 20 MiB of "
                  "address space. Check the limits with: prlimit -p %d",
                  cause == ENOMEM ? " for lack of memory" : "", strerror(cause), pid);
}

/* Asking also clears the failure, which the target's next dlerror would otherwise report. */
static void explain_dlopen(const struct injection *injection)
{
    const struct layout *layout = injection->tracee->layout;
    char text[640] = "";
    uint64_t address = 0;
    if (!layout->dlerror ||
        !tracee_call(injection->tracee, layout->dlerror, (uint64_t[MACHINE_ARGUMENTS]){0},
                     &address) ||
        pread(layout->memory_fd, text, sizeof text - 1, (off_t)address) <= 0)
        strcpy(text, "its C library gave no reason");
    char *reason = strncmp(text, "/proc/", 6) == 0 ? strstr(text, ": ") : NULL;
    char *requirer = strstr(text, " (required by");
    if (requirer)
        *requirer = '\0';
    if (strstr(text, "cannot map") || strstr(text, "failed to map") || strstr(text, "allocate") ||
        strstr(text, "out of memory"))
        inject_explain_start(layout->pid, ENOMEM, injection->error);
    else
        error_set(injection->error,
                  "it could not load the agent: %s. If its glibc is older than this machine's, use "
                  "the dstop that `make dist` builds",
                  reason ? reason + 2 : text);
}

static enum attach_result load_file(const struct injection *injection, int fd,
                                    const struct attach_library *library)
{
    struct tracee *tracee = injection->tracee;
    uint64_t handle = 0;
    if (!fill_file(injection, fd, library))
        return ATTACH_FAILED;
    if (!choose_path(injection, fd))
        return ATTACH_UNSUPPORTED;
    if (!tracee_call(tracee, tracee->layout->dlopen,
                     (uint64_t[]){tracee->text, tracee->layout->dlopen_mode, 0, 0}, &handle))
        return ATTACH_FAILED;
    if (!handle)
        explain_dlopen(injection);
    return handle ? ATTACH_DONE : ATTACH_FAILED;
}

static enum attach_result load(const struct injection *injection,
                               const struct attach_library *library)
{
    int fd = create_file(injection, library->name);
    if (fd < 0) {
        error_set(injection->error,
                  "it cannot make a file in memory for the agent: %s. Start it with: dstop run -- "
                  "COMMAND",
                  strerror(-fd));
        return ATTACH_FAILED;
    }
    enum attach_result result = load_file(injection, fd, library);
    system_call(injection, SYS_close, (uint64_t)fd, 0);
    return result;
}

static enum attach_result load_and_start(const struct injection *injection,
                                         const struct attach_library *library)
{
    const struct layout *layout = injection->tracee->layout;
    uint64_t start = library->start ? layout_find_in_agent(layout, library->start) : 0, cause = 0;
    enum attach_result result = start ? ATTACH_DONE : load(injection, library);
    if (result != ATTACH_DONE || !library->start)
        return result;
    start = start ? start : layout_find_in_agent(layout, library->start);
    if (start && tracee_call(injection->tracee, start, (uint64_t[MACHINE_ARGUMENTS]){0}, &cause) &&
        (int)cause == 0)
        return ATTACH_DONE;
    inject_explain_start(layout->pid, start ? (int)cause : ENOSYS, injection->error);
    return ATTACH_FAILED;
}

enum attach_result inject_library(struct tracee *tracee, const struct attach_library *library,
                                  struct error *error)
{
    const struct layout *layout = tracee->layout;
    struct injection injection = {tracee, 0, error};
    enum attach_result result = ATTACH_GONE;
    int saved_errno;
    if (tracee_call(tracee, layout->errno_location, (uint64_t[MACHINE_ARGUMENTS]){0},
                    &injection.errno_address) &&
        layout_read(layout, injection.errno_address, &saved_errno, sizeof saved_errno)) {
        result = load_and_start(&injection, library);
        if (!layout_write(layout, injection.errno_address, &saved_errno, sizeof saved_errno))
            result = ATTACH_GONE;
    }
    if (tracee->fault) {
        error_set(error,
                  "loading the agent raised signal %d. The thread was put back, but may still hold "
                  "the loader's lock: restart the process when you can, and report this",
                  tracee->fault);
        return ATTACH_FAILED;
    }
    return tracee_ended(tracee) ? ATTACH_GONE : result;
}
