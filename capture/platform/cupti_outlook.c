/* The outside view of may_finalize in capture/agent/cupti/cupti.c. A libcupti tells its version
 * only once it is loaded, so this goes by texts in its file: its soname, and the compiler's mark
 * in 13. */
#include "capture/platform/cupti_outlook.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/platform/libcupti.h"
#include "capture/platform/tegra.h"
#include "capture/process/container.h"
#include "capture/process/proc.h"

enum {
    MOST_FILE_BYTES = 16 << 20
};

struct cupti_release {
    int major, minor; /* 0 and -1 where they are not known */
};

static int number_after(const char *bytes, size_t size_bytes, const char *mark, int otherwise)
{
    const char *at = memmem(bytes, size_bytes, mark, strlen(mark));
    long number = at ? strtol(at + strlen(mark), NULL, 10) : -1;
    return number >= 0 && number < 100 ? (int)number : otherwise;
}

static struct cupti_release read_release(int32_t pid, enum libcupti_choice choice, const char *path)
{
    char resolved[PATH_MAX];
    struct stat file;
    struct cupti_release release = {number_after(path, strlen(path), "libcupti.so.", 0), -1};
    if (!container_resolve(choice == LIBCUPTI_LENT ? getpid() : pid, path, resolved) ||
        stat(resolved, &file) != 0 || !S_ISREG(file.st_mode))
        return release;
    char *bytes = malloc(MOST_FILE_BYTES);
    ssize_t size_bytes = bytes ? proc_read(bytes, MOST_FILE_BYTES, "%s", resolved) : 0;
    if (size_bytes > 0 && !release.major)
        release.major = number_after(bytes, (size_t)size_bytes, "libcupti.so.", 0);
    if (size_bytes > 0 && release.major == 13)
        release.minor = number_after(bytes, (size_t)size_bytes, "Build cuda_13.", -1);
    free(bytes);
    return release;
}

static bool is_jetson(void)
{
    struct tegra_release release;
    return access("/dev/nvmap", F_OK) == 0 || tegra_release(&release);
}

struct cupti_outlook cupti_outlook_of(int32_t pid, const char *wanted, bool keep_cupti)
{
    char path[PATH_MAX];
    struct error error;
    enum libcupti_choice choice = libcupti_choose(pid, 0, wanted, path, sizeof path, &error);
    if (choice == LIBCUPTI_MISSING || choice == LIBCUPTI_FORBIDDEN)
        return (struct cupti_outlook){CUPTI_STAY_NONE};
    struct cupti_release release = read_release(pid, choice, path);
    const char *why = keep_cupti    ? "of --keep-cupti"
                      : is_jetson() ? "removing it has not been tried on a Jetson"
                      : (release.major && release.major != 13) || release.minor > 0
                          ? "only 13.0 can be removed safely"
                          : NULL;
    struct cupti_outlook outlook = {why ? CUPTI_STAY_SURE : CUPTI_STAY_MAYBE,
                                    .is_11 = release.major == 11};
    const char *cost = "slower, by a microsecond or more, until it restarts";
    if (why)
        snprintf(outlook.text, sizeof outlook.text,
                 "CUPTI will stay in process %d after recording, because %s. Each launch stays %s",
                 pid, why, cost);
    else
        snprintf(outlook.text, sizeof outlook.text,
                 "CUPTI may stay in process %d after recording: if it runs a CUDA graph, %sseveral "
                 "threads use CUDA%s. Each launch then stays %s",
                 pid, release.minor == 0 ? "or " : "",
                 release.minor == 0 ? "" : ", or CUPTI is not 13.0", cost);
    return outlook;
}
