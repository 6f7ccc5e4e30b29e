/* What is special about a Jetson: its release, and who may trace its GPU. */
#ifndef DSTOP_CAPTURE_PLATFORM_TEGRA_H
#define DSTOP_CAPTURE_PLATFORM_TEGRA_H

#include <stdint.h>

#include "model/base/error.h"

/* sudo drops or replaces these three, even with -E. */
#define TEGRA_AS_ROOT                                                                              \
    "sudo -E env PATH=\"$PATH\" LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" PYTHONPATH=\"$PYTHONPATH\" "  \
    "COMMAND"

struct tegra_release {
    int major;         /* of L4T: 36 */
    char revision[16]; /* "4.7" */
    int jetpack;       /* its major version; 0 when unknown */
    int cuda;          /* the driver's major version; 0 when unknown */
};

/* What stands before the board's /sys, /dev, /etc, /var and /proc: DSTOP_BOARD_ROOT, or "". */
const char *tegra_root(void);
/* False on any other machine, and in a container that was not given the release file. */
bool tegra_release(struct tegra_release *release);
/* Whether the kernel calls the machine a Tegra. Docker hides this from a container. */
bool tegra_in_device_tree(void);
/* Where the device tree is hidden, this goes by the release. */
bool tegra_is_orin(void);
/* Tegra's rule. `cuda` is the lower of the driver's and CUPTI's major versions, or 0. */
bool tegra_allows_cupti(int32_t pid, int cuda, struct error *error);

#endif
