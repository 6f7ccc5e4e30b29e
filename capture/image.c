/* Embeds the agent, and writes it out where a command can preload it. */
#include "capture/image.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "model/array.h"

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "image_start: .incbin \"" AGENT_FILE "\"\n"
        "image_end:\n"
        ".popsection");
extern const unsigned char image_start[] __attribute__((visibility("hidden")));
extern const unsigned char image_end[] __attribute__((visibility("hidden")));

const void *image_bytes(void)
{
    return image_start;
}

size_t image_size_bytes(void)
{
    return (size_t)((uintptr_t)image_end - (uintptr_t)image_start);
}

static bool only_we_write(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* The folder is readable by all, because a descendant may drop its privileges. */
static bool make_folder(const char *parent, char *folder, size_t size)
{
    struct stat status;
    struct statvfs disk;
    if (!parent || parent[0] != '/' || strpbrk(parent, ": ") || stat(parent, &status) != 0 ||
        statvfs(parent, &disk) != 0 || (disk.f_flag & ST_NOEXEC))
        return false;
    bool others_can_rename = (status.st_mode & (S_IWGRP | S_IWOTH)) && !(status.st_mode & S_ISVTX);
    if (others_can_rename || (status.st_uid != 0 && status.st_uid != geteuid()))
        return false;
    snprintf(folder, size, "%s/dstop-%u", parent, geteuid());
    if (mkdir(folder, 0755) == 0)
        chmod(folder, 0755);
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && only_we_write(&status);
}

static bool holds_image(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stat status;
    bool same = false;
    if (fd >= 0 && fstat(fd, &status) == 0 && only_we_write(&status) &&
        (size_t)status.st_size == image_size_bytes()) {
        void *bytes = mmap(NULL, image_size_bytes(), PROT_READ, MAP_PRIVATE, fd, 0);
        same = bytes != MAP_FAILED && memcmp(bytes, image_start, image_size_bytes()) == 0;
        if (bytes != MAP_FAILED)
            munmap(bytes, image_size_bytes());
    }
    if (fd >= 0)
        close(fd);
    return same;
}

static bool write_image(const char *path)
{
    char draft[4200];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = write(fd, image_start, image_size_bytes()) == (ssize_t)image_size_bytes() &&
              fchmod(fd, 0755) == 0;
    ok = close(fd) == 0 && ok && rename(draft, path) == 0;
    if (!ok)
        unlink(draft);
    return ok;
}

bool image_install(char *path, size_t size, struct error *error)
{
    const char *parents[] = {getenv("DSTOP_AGENT_DIR"), "/var/tmp",    "/tmp", "/run", "/dev/shm",
                             getenv("XDG_RUNTIME_DIR"), getenv("HOME")};
    uInt length = (uInt)image_size_bytes();
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        char folder[3900];
        if (!make_folder(parents[i], folder, sizeof folder))
            continue;
        snprintf(path, size, "%s/" IMAGE_NAME "-%08lx%08lx.so", folder,
                 crc32(0, image_start, length), adler32(1, image_start, length));
        if (holds_image(path) || write_image(path))
            return true;
    }
    return error_set(error, "no folder is writable and allows programs to run, so the agent cannot "
                            "be preloaded. Set DSTOP_AGENT_DIR to one, or in Docker add: "
                            "--tmpfs /tmp:exec");
}
