/* Matches the paths of a process's mappings and descriptors against one table. */
#include "capture/footprint.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/proc.h"

enum {
    PROGRAM_MOST_BYTES = 32 << 20,
    PROGRAMS_REMEMBERED = 512,
};

/* A pattern that starts with a slash is for the whole path; the others are for the file's name. */
static const struct {
    const char *pattern;
    unsigned signs;
} patterns[] = {
    {"libcuda.so*", SIGN_LIBCUDA},
    {"/dev/nvidia[0-9]*", SIGN_NVIDIA_NODE},
    {"/dev/nvidiactl", SIGN_NVIDIA_NODE},
    {"/dev/nvidia-uvm", SIGN_NVIDIA_NODE | SIGN_GPU_MEMORY},
    {"/dev/dxg", SIGN_NVIDIA_NODE},
    {"/dev/nvgpu/*", SIGN_TEGRA_NODE},
    {"/dev/nvhost-*gpu", SIGN_TEGRA_NODE},
    {"libnvToolsExt*", SIGN_NVTX},
    {"libnvtx*", SIGN_NVTX},
    {"/*/nvtx/_lib/*", SIGN_NVTX},
    {"libgstreamer-1.0.so*", SIGN_GSTREAMER},
    {"libtorch*.so*", SIGN_PYTORCH},
    {"libholoscan*", SIGN_HOLOSCAN | SIGN_NVTX},
    {"libgxf_core*", SIGN_HOLOSCAN | SIGN_NVTX},
    {"libnvdsgst_*", SIGN_DEEPSTREAM},
    {"libnvds_*", SIGN_DEEPSTREAM},
    {"*dstop-agent*", SIGN_AGENT},
    {"libcupti[.-]*", SIGN_CUPTI},
    {"libToolsInjection*", SIGN_NSIGHT},
    {"libcuda-injection*", SIGN_NSIGHT},
};

static unsigned signs_of(const char *path)
{
    if (path[0] != '/')
        return 0;
    const char *name = strrchr(path, '/') + 1;
    unsigned signs = 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i].pattern, patterns[i].pattern[0] == '/' ? path : name, 0) == 0)
            signs |= patterns[i].signs;
    return signs;
}

struct reading {
    unsigned signs;
    char previous[256]; /* a library has several mappings in a row */
};

static bool visit_mapping(const struct proc_mapping *mapping, void *context)
{
    struct reading *reading = context;
    if (mapping->path[0] == '/' && strcmp(mapping->path, reading->previous) != 0) {
        reading->signs |= signs_of(mapping->path);
        snprintf(reading->previous, sizeof reading->previous, "%s", mapping->path);
    }
    return true;
}

unsigned footprint_devices(int32_t pid)
{
    proc_ids descriptors = {0};
    unsigned signs = 0;
    proc_descriptors(pid, &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        char link[64], path[256] = "";
        snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, descriptors.items[i]);
        if (readlink(link, path, sizeof path - 1) > 0 && strncmp(path, "/dev/", 5) == 0)
            signs |= signs_of(path) & (SIGN_NVIDIA_NODE | SIGN_TEGRA_NODE);
    }
    free(descriptors.items);
    return signs;
}

bool footprint_read(int32_t pid, unsigned *signs)
{
    struct reading reading = {0};
    bool readable = proc_mappings(pid, visit_mapping, &reading);
    *signs = reading.signs;
    if (*signs & SIGN_LIBCUDA)
        *signs |= footprint_devices(pid);
    return readable;
}

bool footprint_has_cuda(unsigned signs)
{
    return (signs & SIGN_LIBCUDA) && (signs & (SIGN_NVIDIA_NODE | SIGN_TEGRA_NODE));
}

/* Every copy of NVTX 3 holds the name of the variable that it looks a tool up by. */
static bool file_has_nvtx(const char *path)
{
    static const char word[] = "NVTX_INJECTION64_PATH";
    char block[1 << 16];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool found = false;
    ssize_t got = sizeof block;
    for (off_t at = 0; fd >= 0 && !found && got == sizeof block; at += got - (off_t)sizeof word) {
        got = pread(fd, block, sizeof block, at);
        found = got > 0 && memmem(block, (size_t)got, word, sizeof word);
    }
    if (fd >= 0)
        close(fd);
    return found;
}

bool footprint_program_has_nvtx(int32_t pid)
{
    static struct program {
        dev_t device;
        ino_t inode;
        time_t changed;
        bool has_nvtx;
    } programs[PROGRAMS_REMEMBERED];
    static size_t seen;
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (stat(path, &file) != 0 || file.st_size > PROGRAM_MOST_BYTES)
        return false;
    for (size_t i = 0; i < seen && i < PROGRAMS_REMEMBERED; i++)
        if (programs[i].inode == file.st_ino && programs[i].device == file.st_dev &&
            programs[i].changed == file.st_ctime)
            return programs[i].has_nvtx;
    struct program program = {file.st_dev, file.st_ino, file.st_ctime, file_has_nvtx(path)};
    programs[seen++ % PROGRAMS_REMEMBERED] = program;
    return program.has_nvtx;
}
