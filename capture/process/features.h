/* What a process's libraries and open devices say about it. Read from /proc; it enters nothing. */
#ifndef DSTOP_CAPTURE_PROCESS_FEATURES_H
#define DSTOP_CAPTURE_PROCESS_FEATURES_H

#include <stdbool.h>
#include <stdint.h>

enum footprint_sign {
    SIGN_LIBCUDA = 1 << 0,
    SIGN_NVIDIA_NODE = 1 << 1, /* holds or maps a device of the desktop driver, which Thor uses */
    SIGN_TEGRA_NODE = 1 << 2,  /* likewise, of Orin's and Xavier's driver */
    SIGN_NVTX = 1 << 3,
    SIGN_GSTREAMER = 1 << 4,
    SIGN_PYTORCH = 1 << 5,
    SIGN_HOLOSCAN = 1 << 6,
    SIGN_DEEPSTREAM = 1 << 7,
    SIGN_AGENT = 1 << 8,
    SIGN_CUPTI = 1 << 9,
    SIGN_NSIGHT = 1 << 10,     /* started under Nsight Systems or Nsight Compute */
    SIGN_GPU_MEMORY = 1 << 11, /* maps what only a process with a context on the GPU does */
    SIGN_PYTHON_NVTX = 1 << 12,
    SIGNS_OF_WORK = SIGN_LIBCUDA | SIGN_NVTX | SIGN_GSTREAMER, /* what makes it worth entering */
};

/* enum footprint_sign bits. False, with errno set, if the process may not be looked into. */
bool footprint_read(int32_t pid, unsigned *signs);
/* Only the devices that it holds open. This takes none of the process's locks. */
unsigned footprint_devices(int32_t pid);
/* Whether the signs are those of a process that has initialised CUDA. */
bool footprint_has_cuda(unsigned signs);
/* What a file's name says. */
unsigned footprint_of_path(const char *path);
/* Whether an ELF file has NVTX, which as a rule is compiled in: 1, 0, or -1 if it cannot be read.
 * Remembers its answers, so it is for one thread only. */
int footprint_file_has_nvtx(const char *path);
bool footprint_program_has_nvtx(int32_t pid);

#endif
