/* Embeds the agent, and writes it out where a command can preload it. */
#include "capture/attach/image.h"

#include <elf.h>
#include <errno.h>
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

#include "capture/protocol/mailbox.h"
#include "model/base/array.h"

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
    if (!parent || parent[0] != '/' || strpbrk(parent, ": $") || stat(parent, &status) != 0 ||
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

static bool holds(const char *path, const void *content, size_t size_bytes)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct stat status;
    bool same = false;
    if (fd >= 0 && fstat(fd, &status) == 0 && only_we_write(&status) &&
        (size_t)status.st_size == size_bytes) {
        void *bytes = mmap(NULL, size_bytes, PROT_READ, MAP_PRIVATE, fd, 0);
        same = bytes != MAP_FAILED && memcmp(bytes, content, size_bytes) == 0;
        if (bytes != MAP_FAILED)
            munmap(bytes, size_bytes);
    }
    if (fd >= 0)
        close(fd);
    return same;
}

static bool install_file(const char *path, const void *content, size_t size_bytes)
{
    char draft[4200];
    if (holds(path, content, size_bytes))
        return true;
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = write(fd, content, size_bytes) == (ssize_t)size_bytes && fchmod(fd, 0755) == 0;
    ok = close(fd) == 0 && ok && rename(draft, path) == 0;
    if (!ok)
        unlink(draft);
    return ok;
}

/* What glibc puts for ${PLATFORM} in the programs that this machine runs. */
#ifdef __x86_64__
static const char *const wide_platforms[] = {"x86_64", "haswell", "xeon_phi"};
static const char *const narrow_platforms[] = {"i386", "i486", "i586", "i686"};
enum {
    NARROW_MACHINE = EM_386,
    NARROW_FLAGS = 0
};
#else
static const char *const wide_platforms[] = {"aarch64"};
static const char *const narrow_platforms[] = {"v7l", "v8l"};
enum {
    NARROW_MACHINE = EM_ARM,
    NARROW_FLAGS = EF_ARM_EABI_VER5
};
#endif

struct empty_library {
    Elf32_Ehdr header;
    Elf32_Phdr segments[3];
    Elf32_Dyn dynamic[6];
    Elf32_Word hash[4];
    Elf32_Sym symbols[1];
    char strings[4];
};

#define AT(member) offsetof(struct empty_library, member)
static const struct empty_library empty = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_machine = NARROW_MACHINE,
               .e_version = EV_CURRENT,
               .e_phoff = AT(segments),
               .e_flags = NARROW_FLAGS,
               .e_ehsize = sizeof(Elf32_Ehdr),
               .e_phentsize = sizeof(Elf32_Phdr),
               .e_phnum = COUNT_OF(empty.segments)},
    .segments = {{PT_LOAD, 0, 0, 0, sizeof empty, sizeof empty, PF_R | PF_W, 0x10000},
                 {PT_DYNAMIC, AT(dynamic), AT(dynamic), AT(dynamic), sizeof empty.dynamic,
                  sizeof empty.dynamic, PF_R | PF_W, 4},
                 {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
    .dynamic = {{DT_HASH, {AT(hash)}},
                {DT_SYMTAB, {AT(symbols)}},
                {DT_STRTAB, {AT(strings)}},
                {DT_STRSZ, {sizeof empty.strings}},
                {DT_SYMENT, {sizeof(Elf32_Sym)}}},
    .hash = {1, 1},
};

static bool install_platforms(const char *folder, const char *stem)
{
    char path[4096], target[64];
    bool ok = true;
    snprintf(target, sizeof target, "%s.so", stem);
    for (size_t i = 0; ok && i < COUNT_OF(wide_platforms); i++) {
        snprintf(path, sizeof path, "%s/%s%s.so", folder, stem, wide_platforms[i]);
        ok = symlink(target, path) == 0 || errno == EEXIST;
    }
    for (size_t i = 0; ok && i < COUNT_OF(narrow_platforms); i++) {
        snprintf(path, sizeof path, "%s/%s%s.so", folder, stem, narrow_platforms[i]);
        ok = install_file(path, &empty, sizeof empty);
    }
    return ok;
}

/* It is never replaced, because its locks would go with it. */
static bool install_windows(const char *folder)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/" MAILBOX_WINDOWS_NAME, folder);
    int fd = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0)
        return false;
    fchmod(fd, 0644);
    return close(fd) == 0;
}

bool image_install(struct image_paths *paths, struct error *error)
{
    const char *parents[] = {getenv("DSTOP_AGENT_DIR"), "/var/tmp",    "/tmp", "/run", "/dev/shm",
                             getenv("XDG_RUNTIME_DIR"), getenv("HOME")};
    uInt length = (uInt)image_size_bytes();
    char stem[48];
    snprintf(stem, sizeof stem, WIRE_AGENT_NAME "-%08lx%08lx", crc32(0, image_start, length),
             adler32(1, image_start, length));
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if (!make_folder(parents[i], paths->folder, sizeof paths->folder))
            continue;
        snprintf(paths->plain, sizeof paths->plain, "%s/%s.so", paths->folder, stem);
        snprintf(paths->any_platform, sizeof paths->any_platform, "%s/%s${PLATFORM}.so",
                 paths->folder, stem);
        if (install_file(paths->plain, image_start, image_size_bytes()) &&
            install_platforms(paths->folder, stem) && install_windows(paths->folder))
            return true;
    }
    return error_set(error, "no folder is writable and allows programs to run, so the agent cannot "
                            "be preloaded. Set DSTOP_AGENT_DIR to one, or in Docker add: "
                            "--tmpfs /tmp:exec");
}
