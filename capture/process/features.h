/* What a process's libraries and open devices say about it. Read from /proc; it enters nothing. */
#ifndef DSTOP_CAPTURE_PROCESS_FEATURES_H
#define DSTOP_CAPTURE_PROCESS_FEATURES_H

#include <stdbool.h>
#include <stdint.h>

enum feature {
    FEATURE_LIBCUDA = 1 << 0,
    FEATURE_NVIDIA_NODE =
        1 << 1,                  /* holds or maps a device of the desktop driver, which Thor uses */
    FEATURE_TEGRA_NODE = 1 << 2, /* likewise, of Orin's and Xavier's driver */
    FEATURE_NVTX = 1 << 3,
    FEATURE_GSTREAMER = 1 << 4,
    FEATURE_PYTORCH = 1 << 5,
    FEATURE_HOLOSCAN = 1 << 6,
    FEATURE_DEEPSTREAM = 1 << 7,
    FEATURE_AGENT = 1 << 8,
    FEATURE_CUPTI = 1 << 9,
    FEATURE_NSIGHT = 1 << 10,     /* started under Nsight Systems or Nsight Compute */
    FEATURE_GPU_MEMORY = 1 << 11, /* maps what only a process with a context on the GPU does */
    FEATURE_PYTHON_NVTX = 1 << 12,
    FEATURE_TENSORRT = 1 << 13,
    FEATURES_OF_WORK =
        FEATURE_LIBCUDA | FEATURE_NVTX | FEATURE_GSTREAMER, /* what makes it worth entering */
};

/* enum feature bits. False, with errno set, if the process may not be looked into. */
bool features_read(int32_t pid, unsigned *features);
/* Only the devices that it holds open. This takes none of the process's locks. */
unsigned features_devices(int32_t pid);
/* Whether the features are those of a process that has initialised CUDA. */
bool features_has_cuda(unsigned features);
/* What a file's name says. */
unsigned features_of_path(const char *path);
/* Whether an ELF file has NVTX, which as a rule is compiled in: 1, 0, or -1 if it cannot be read.
 * Remembers its answers, so it is for one thread only. */
int features_file_has_nvtx(const char *path);
bool features_program_has_nvtx(int32_t pid);

#endif
