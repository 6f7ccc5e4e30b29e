/* A path may have come to name another file, so the inode decides. Devices are not compared: on an
 * overlay or btrfs, the list of mappings and stat give different ones. */
#include "capture/symbols/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/process/proc.h"

#define MAP_FILES_FORMAT "/proc/%d/map_files/%" PRIx64 "-%" PRIx64
#define ROOT_FORMAT "/proc/self/fd/%d"

enum {
    MOST_IMAGE_BYTES = 16 << 20,
    PATH_BYTES = PATH_MAX + 64
};

struct image_copy {
    int32_t pid;
    const struct mapped_file *file;
    char *bytes;
    size_t size_bytes;
};

/* An overlay may put the layer's number in the high bits. */
static bool has_inode(const struct stat *status, const struct mapped_file *file)
{
    return (uint32_t)status->st_ino == (uint32_t)file->inode;
}

__attribute__((format(printf, 2, 3))) static int open_same(const struct mapped_file *file,
                                                           const char *format, ...)
{
    char path[PATH_BYTES];
    struct stat status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = stat(path, &status) == 0 && has_inode(&status, file)
                 ? proc_open_regular(path, O_RDONLY)
                 : -1;
    if (fd < 0 || (fstat(fd, &status) == 0 && has_inode(&status, file)))
        return fd;
    close(fd);
    return -1;
}

/* The process may still hold a memfd, or a file that it has deleted. */
static int open_held(int32_t pid, const struct mapped_file *file)
{
    proc_ids held = {0};
    int fd = -1;
    proc_descriptors(pid, &held);
    for (size_t i = 0; fd < 0 && i < held.count; i++) {
        char path[64], target[PATH_BYTES] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, held.items[i]);
        if (readlink(path, target, sizeof target - 1) > 0 &&
            strncmp(target, file->path, strlen(file->path)) == 0)
            fd = open_same(file, "%s", path);
    }
    free(held.items);
    return fd;
}

static int open_anywhere(struct mapped_process process, const struct mapped_file *file)
{
    int fd = open_same(file, MAP_FILES_FORMAT, process.pid, file->from, file->to);
    if (fd < 0 && !file->deleted)
        fd = open_same(file, ROOT_FORMAT "%s", process.root_fd, file->path);
    /* Under chroot, the path starts from dstop's own root. */
    if (fd < 0 && !file->deleted)
        fd = open_same(file, "%s", file->path);
    if (fd < 0)
        fd = open_same(file, "/proc/%d/exe", process.pid);
    return fd < 0 && file->deleted ? open_held(process.pid, file) : fd;
}

bool mapped_file_peek(int32_t pid, uint64_t address, void *bytes, size_t size_bytes)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = pread(fd, bytes, size_bytes, (off_t)address) == (ssize_t)size_bytes;
    close(fd);
    return whole;
}

static bool copy_mapping(const struct proc_mapping *mapping, void *context)
{
    struct image_copy *image = context;
    const struct mapped_file *file = image->file;
    uint64_t offset = mapping->offset, end = offset + (mapping->to - mapping->from);
    if (mapping->inode != file->inode || strncmp(mapping->permissions, "r-", 2) != 0 ||
        strncmp(mapping->path, file->path, strlen(file->path)) != 0 || offset < image->size_bytes)
        return true;
    char *bytes = end > offset && end <= MOST_IMAGE_BYTES ? realloc(image->bytes, end) : NULL;
    if (!bytes)
        return false;
    image->bytes = bytes;
    memset(bytes + image->size_bytes, 0, offset - image->size_bytes);
    if (!mapped_file_peek(image->pid, mapping->from, bytes + offset, end - offset))
        return false;
    image->size_bytes = end;
    return true;
}

/* This gives all of the vDSO. Of a library that an upgrade has replaced, it gives enough to unwind
 * through. */
static struct object_file *open_image(int32_t pid, const struct mapped_file *file)
{
    struct image_copy image = {.pid = pid, .file = file};
    proc_mappings(pid, copy_mapping, &image);
    if (image.size_bytes < sizeof(Elf64_Ehdr)) {
        free(image.bytes);
        return NULL;
    }
    Elf64_Ehdr *header = (Elf64_Ehdr *)image.bytes;
    if (file->inode != 0)
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    return object_file_of_image(image.bytes, image.size_bytes);
}

static void find_debug(struct mapped_process process, const struct mapped_file *file,
                       struct object_file *object)
{
    static const char *const folders[] = {"", ".debug/"};
    const char *name = object_file_debug_link(object);
    int fd = -1, length = (int)(strrchr(file->path, '/') - file->path);
    for (size_t i = 0; name && fd < 0 && i < COUNT_OF(folders); i++) {
        char path[PATH_BYTES];
        snprintf(path, sizeof path, ROOT_FORMAT "%.*s/%s%.255s", process.root_fd, length,
                 file->path, folders[i], name);
        fd = proc_open_regular(path, O_RDONLY | O_NOFOLLOW);
    }
    if (name)
        object_file_offer_debug(object, fd);
}

struct object_file *mapped_file_open(struct mapped_process process, const struct mapped_file *file)
{
    int fd = file->path[0] == '/' ? open_anywhere(process, file) : -1;
    if (fd < 0)
        return file->deleted || strcmp(file->path, "[vdso]") == 0 ? open_image(process.pid, file)
                                                                  : NULL;
    struct object_file *object = object_file_open(fd);
    if (object)
        find_debug(process, file, object);
    return object;
}

enum mapped_state mapped_file_check(struct mapped_process process, const struct mapped_file *file)
{
    char path[PATH_BYTES], target[PATH_BYTES];
    struct stat status;
    snprintf(path, sizeof path, MAP_FILES_FORMAT, process.pid, file->from, file->to);
    if (stat(path, &status) == 0)
        return has_inode(&status, file) ? MAPPED_SAME : MAPPED_CHANGED;
    /* Any owner may read the link, and only root may follow it. */
    ssize_t length = readlink(path, target, sizeof target - 1);
    if (length < 0)
        return errno == ENOENT ? MAPPED_CHANGED : MAPPED_UNSURE;
    target[length] = '\0';
    if (file->deleted)
        return strncmp(target, file->path, strlen(file->path)) == 0 ? MAPPED_UNSURE
                                                                    : MAPPED_CHANGED;
    if (strcmp(target, file->path) != 0)
        return MAPPED_CHANGED;
    if (fstatat(process.root_fd, file->path + 1, &status, 0) != 0)
        return MAPPED_UNSURE;
    return has_inode(&status, file) ? MAPPED_SAME : MAPPED_CHANGED;
}
