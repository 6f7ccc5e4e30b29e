/* On Tegra, CUPTI needs rights in the traced process and may crash it without them. So whatever is
 * not known to be allowed is refused. */
#include "capture/platform/tegra.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/container.h"
#include "capture/process/features.h"
#include "capture/process/proc.h"

enum {
    FIRST_THOR_RELEASE = 38,
    FIRST_CUDA_WITHOUT_ROOT = 13
};

static const struct {
    int from_release, jetpack, cuda;
} releases[] = {{38, 7, 13}, {36, 6, 12}, {34, 5, 11}, {32, 4, 10}};

/* Access to every node of either set is enough from CUDA 13 on. */
static const char *const profiling_nodes[][5] = {
    {"/dev/nvgpu/igpu0/dbg", "/dev/nvgpu/igpu0/prof", "/dev/nvgpu/igpu0/prof-ctx",
     "/dev/nvgpu/igpu0/prof-dev"},
    {"/dev/nvhost-dbg-gpu", "/dev/nvhost-prof-gpu"},
};

const char *tegra_root(void)
{
    const char *root = getenv("DSTOP_BOARD_ROOT");
    return root ? root : "";
}

bool tegra_release(struct tegra_release *release)
{
    char text[512];
    *release = (struct tegra_release){0};
    if (proc_read(text, sizeof text, "%s/etc/nv_tegra_release", tegra_root()) < 0)
        return false;
    if (strncmp(text, "# R", 3) == 0)
        release->major = (int)strtol(text + 3, NULL, 10);
    const char *revision = strstr(text, "REVISION: ");
    revision = revision ? revision + strlen("REVISION: ") : "";
    snprintf(release->revision, sizeof release->revision, "%.*s",
             (int)strspn(revision, "0123456789."), revision);
    for (size_t i = 0; i < COUNT_OF(releases) && !release->jetpack; i++) {
        if (release->major >= releases[i].from_release) {
            release->jetpack = releases[i].jetpack;
            release->cuda = releases[i].cuda;
        }
    }
    return true;
}

static bool is_compatible(const char *name)
{
    char text[512];
    ssize_t length =
        proc_read(text, sizeof text, "%s/sys/firmware/devicetree/base/compatible", tegra_root());
    return length > 0 && memmem(text, (size_t)length, name, strlen(name));
}

bool tegra_in_device_tree(void)
{
    return is_compatible("nvidia,tegra");
}

/* JetPack 5 also runs on Xavier, and 7 on Thor: only the device tree tells those apart. */
bool tegra_is_orin(void)
{
    struct tegra_release release;
    if (tegra_in_device_tree())
        return is_compatible("nvidia,tegra23");
    return tegra_release(&release) && (release.jetpack == 5 || release.jetpack == 6);
}

/* Whether the process would reach the GPU that is built into a Jetson. */
static bool uses_builtin_gpu(int32_t pid)
{
    struct tegra_release release;
    unsigned features;
    features_read(pid, &features);
    if (features & FEATURE_TEGRA_NODE)
        return true;
    if (tegra_release(&release)) /* before Thor, the desktop driver means a card, as on an IGX */
        return release.major >= FIRST_THOR_RELEASE || !(features & FEATURE_NVIDIA_NODE);
    return tegra_in_device_tree();
}

static bool may_use_nodes(int32_t pid)
{
    for (size_t set = 0; set < COUNT_OF(profiling_nodes); set++) {
        const char *const *node = profiling_nodes[set];
        while (*node && container_may_access(pid, *node, R_OK | W_OK))
            node++;
        if (!*node)
            return true;
    }
    return false;
}

bool tegra_allows_cupti(int32_t pid, int cuda, struct error *error)
{
    bool by_group = cuda >= FIRST_CUDA_WITHOUT_ROOT;
    if (container_user(pid) == 0 || !uses_builtin_gpu(pid) || (by_group && may_use_nodes(pid)))
        return true;
    return error_set(
        error,
        "no GPU lanes: on a Jetson the pipeline itself must run as root, so sudo dstop "
        "alone is not enough. Restart the pipeline with " TEGRA_AS_ROOT
        ", or with docker run --user 0%s",
        by_group ? ". With CUDA 13 it is also enough to restart it in the group that "
                   "owns /dev/nvgpu/igpu0/prof: sudo usermod -aG debug $USER, and log "
                   "in again"
                 : "");
}
