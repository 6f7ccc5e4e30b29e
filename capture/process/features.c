/* Matches the paths of a process's mappings and descriptors against one table. */
#include "capture/process/features.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/process/proc.h"

enum {
    DATA_MOST_BYTES = 64 << 20,
    FILES_REMEMBERED = 1024,
    MOST_HEADERS = 32,
};

/* A pattern that starts with a slash is for the whole path; the others are for the file's name. */
static const struct {
    const char *pattern;
    unsigned features;
} patterns[] = {
    {"libcuda.so*", FEATURE_LIBCUDA},
    {"/dev/nvidia[0-9]*", FEATURE_NVIDIA_NODE},
    {"/dev/nvidiactl", FEATURE_NVIDIA_NODE},
    {"/dev/nvidia-uvm", FEATURE_NVIDIA_NODE | FEATURE_GPU_MEMORY},
    {"/dev/dxg", FEATURE_NVIDIA_NODE},
    {"/dev/nvgpu/*", FEATURE_TEGRA_NODE},
    {"/dev/nvhost-*gpu", FEATURE_TEGRA_NODE},
    {"libnvToolsExt*", FEATURE_NVTX},
    {"libnvtx*", FEATURE_NVTX},
    {"/*/nvtx/_lib/*", FEATURE_NVTX | FEATURE_PYTHON_NVTX},
    {"libgstreamer-1.0.so*", FEATURE_GSTREAMER},
    {"libtorch*.so*", FEATURE_PYTORCH},
    {"libnvinfer.so*", FEATURE_TENSORRT},
    {"libnvinfer_lean.so*", FEATURE_TENSORRT},
    {"libholoscan*", FEATURE_HOLOSCAN | FEATURE_NVTX},
    {"libgxf_core*", FEATURE_HOLOSCAN | FEATURE_NVTX},
    {"libnvdsgst_*", FEATURE_DEEPSTREAM},
    {"libnvds_*", FEATURE_DEEPSTREAM},
    {"*dstop-agent*", FEATURE_AGENT},
    {"libcupti[.-]*", FEATURE_CUPTI},
    {"libToolsInjection*", FEATURE_NSIGHT},
    {"libcuda-injection*", FEATURE_NSIGHT},
};

unsigned features_of_path(const char *path)
{
    if (path[0] != '/')
        return 0;
    const char *name = strrchr(path, '/') + 1;
    unsigned features = 0;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i].pattern, patterns[i].pattern[0] == '/' ? path : name, 0) == 0)
            features |= patterns[i].features;
    return features;
}

struct feature_scan {
    unsigned features;
    char previous[256]; /* a library has several mappings in a row */
};

static bool visit_mapping(const struct proc_mapping *mapping, void *context)
{
    struct feature_scan *reading = context;
    if (mapping->path[0] == '/' && strcmp(mapping->path, reading->previous) != 0) {
        reading->features |= features_of_path(mapping->path);
        snprintf(reading->previous, sizeof reading->previous, "%s", mapping->path);
    }
    return true;
}

unsigned features_devices(int32_t pid)
{
    proc_ids descriptors = {0};
    unsigned features = 0;
    proc_descriptors(pid, &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        char link[64], path[256] = "";
        snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, descriptors.items[i]);
        if (readlink(link, path, sizeof path - 1) > 0 && strncmp(path, "/dev/", 5) == 0)
            features |= features_of_path(path) & (FEATURE_NVIDIA_NODE | FEATURE_TEGRA_NODE);
    }
    free(descriptors.items);
    return features;
}

bool features_read(int32_t pid, unsigned *features)
{
    struct feature_scan reading = {0};
    bool readable = proc_mappings(pid, visit_mapping, &reading);
    *features = reading.features;
    if (*features & FEATURE_LIBCUDA)
        *features |= features_devices(pid);
    return readable;
}

bool features_has_cuda(unsigned features)
{
    return (features & FEATURE_LIBCUDA) && (features & (FEATURE_NVIDIA_NODE | FEATURE_TEGRA_NODE));
}

/* Every copy of NVTX 3 has a table in its writable data, which starts with these words. */
static bool is_nvtx_head(const uint64_t *words)
{
    return words[1] == 16 && words[3] == 24 && words[0] <= 2 && words[4] >= 2 && words[4] <= 16;
}

static bool data_has_nvtx(int fd, uint64_t from, uint64_t size_bytes)
{
    enum {
        HEAD_WORDS = 5,
        BLOCK_WORDS = 8192
    };
    uint64_t block[BLOCK_WORDS + HEAD_WORDS];
    uint64_t end = from + (size_bytes < DATA_MOST_BYTES ? size_bytes : DATA_MOST_BYTES);
    for (uint64_t at = from & ~UINT64_C(7); at < end; at += BLOCK_WORDS * sizeof *block) {
        ssize_t got =
            pread(fd, block, end - at < sizeof block ? end - at : sizeof block, (off_t)at);
        for (ssize_t i = 0; i + HEAD_WORDS <= got / (ssize_t)sizeof *block; i++)
            if (is_nvtx_head(block + i))
                return true;
    }
    return false;
}

static bool elf_has_nvtx(int fd)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_HEADERS];
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    ssize_t got = pread(fd, segments, sizeof segments, (off_t)header.e_phoff);
    for (ssize_t i = 0; i < header.e_phnum && i < got / (ssize_t)sizeof *segments; i++)
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_W) &&
            data_has_nvtx(fd, segments[i].p_offset, segments[i].p_filesz))
            return true;
    return false;
}

int features_file_has_nvtx(const char *path)
{
    static struct scanned_file {
        dev_t device;
        ino_t inode;
        struct timespec changed;
        bool has_nvtx;
    } files[FILES_REMEMBERED];
    static size_t seen;
    struct stat now;
    if (stat(path, &now) != 0)
        return -1;
    for (const struct scanned_file *file = files;
         file < files + seen && file < files + FILES_REMEMBERED; file++)
        if (file->inode == now.st_ino && file->device == now.st_dev &&
            file->changed.tv_sec == now.st_ctim.tv_sec &&
            file->changed.tv_nsec == now.st_ctim.tv_nsec)
            return file->has_nvtx;
    int fd = proc_open_regular(path, O_RDONLY);
    if (fd < 0)
        return S_ISREG(now.st_mode) ? -1 : 0;
    struct scanned_file file = {now.st_dev, now.st_ino, now.st_ctim, elf_has_nvtx(fd)};
    close(fd);
    files[seen++ % FILES_REMEMBERED] = file;
    return file.has_nvtx;
}

bool features_program_has_nvtx(int32_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return features_file_has_nvtx(path) > 0;
}
