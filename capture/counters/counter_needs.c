/* The helper runs with dstop's rights. So it never loads a library that a target chose, unless that
 * target has those rights itself. */
#include "capture/counters/counter_needs.h"

#include <string.h>
#include <unistd.h>

#include "capture/platform/libcupti.h"
#include "capture/platform/tegra.h"
#include "capture/process/container.h"
#include "capture/process/proc.h"

enum {
    /* About twice what the helper takes. */
    LEAST_FREE_MIB = 512
};

static bool same_place(int32_t pid, const char *kind)
{
    uint64_t ours = proc_namespace(getpid(), kind);
    return ours != 0 && proc_namespace(pid, kind) == ours;
}

static bool is_our_equal(int32_t pid)
{
    return pid > 0 && container_user(pid) == geteuid() && same_place(pid, "mnt") &&
           same_place(pid, "user");
}

bool counter_needs_cupti(const char *wanted, int32_t pid, char path[PATH_MAX], struct error *error)
{
    struct libcupti_found found;
    struct error why;
    if (libcupti_find(getpid(), 0, wanted, &found, &why) == LIBCUPTI_MISSING) {
        if (wanted)
            return error_set(error, "%s", why.text);
        if (!is_our_equal(pid) || libcupti_find(pid, 0, NULL, &found, &why) == LIBCUPTI_MISSING)
            return error_set(error,
                             "dstop has no libcupti of its own. Install one of 12.6 or later, "
                             "as in: sudo apt install cuda-cupti-12-6. Or name one with "
                             "--cupti FILE");
    }
    memcpy(path, found.path, PATH_MAX);
    return tegra_allows_cupti(getpid(), found.cuda, &why) ||
           error_set(error, "on a Jetson only root may read them. Run dstop with sudo");
}

bool counter_needs_memory(struct error *error)
{
    unsigned long long free_mib = proc_available_bytes(tegra_root()) >> 20;
    return free_mib >= LEAST_FREE_MIB ||
           error_set(error,
                     "only %llu MiB of memory are free, and sampling could take what the pipeline "
                     "needs. Free %d MiB in all, and try again",
                     free_mib, LEAST_FREE_MIB);
}
