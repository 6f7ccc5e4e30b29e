/* Searches folders in order of how closely they belong to the process. A libcupti fits when it is
 * built for this machine and its major version is no newer than the driver's. Nothing is loaded
 * here. Any thread. */
#include "capture/platform/libcupti.h"

#include <dirent.h>
#include <elf.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/platform/tegra.h"
#include "capture/process/container.h"
#include "capture/process/proc.h"

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#define TRIPLET "aarch64-linux-gnu"
#else
#define MACHINE EM_X86_64
#define TRIPLET "x86_64-linux-gnu"
#endif

enum {
    OLDEST_MAJOR = 11,
    PATTERNS_PER_SEARCH = 512 /* bounds the walk through folders that the target controls */
};

/* From the folder of one of the process's CUDA libraries: a toolkit's layouts, then pip's. */
static const char *const near_folders[] = {".", "../extras/CUPTI/lib64",
                                           "../../../extras/CUPTI/lib64", "../../cuda_cupti/lib",
                                           "../../nvidia/*/lib"};
static const char *const near_libraries[] = {"libcudart*", "libtorch_cuda*", "libcublas.so*"};
/* From a Python's prefix. */
static const char *const prefix_folders[] = {"lib/python3*/*-packages/nvidia/*/lib", "lib"};
static const char *const system_folders[] = {
    "/usr/local/cuda*/lib64",
    "/usr/local/cuda*/targets/*-linux/lib",
    "/usr/local/cuda*/extras/CUPTI/lib64",
    "/opt/cuda/extras/CUPTI/lib64",
    ("/usr/lib/" TRIPLET),
    "/usr/lib64",
    "/usr/local/lib/python3*/*-packages/nvidia/*/lib",
};
static const char *const prefix_variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};

/* The first number of a desktop driver's version tells the newest CUDA that it runs. */
static const struct {
    int from_driver, major;
} drivers[] = {{580, 13}, {525, 12}, {450, 11}, {400, 10}};

struct libcupti_search {
    int32_t pid; /* whose files */
    int driver_version;
    int rank, steps; /* the rank is 0 until one is found */
    char path[PATH_MAX];
    int too_new; /* the major version of one that was passed over */
};

struct mapped {
    char root[PATH_MAX]; /* of a process under chroot */
    char cupti[PATH_MAX], near[PATH_MAX];
    int driver;
};

static int major_in_name(const char *path)
{
    const char *name = strrchr(path, '/'), *suffix = strstr(name ? name : path, ".so.");
    long number = suffix ? strtol(suffix + strlen(".so."), NULL, 10) : 0;
    return number > 0 && number < 2000 ? (int)number : 0; /* the full name holds a year instead */
}

static bool visit_mapping(const struct proc_mapping *mapping, void *context)
{
    struct mapped *mapped = context;
    const char *path = mapping->path, *name = strrchr(path, '/');
    size_t root = strlen(mapped->root);
    if (!name++)
        return true;
    if (root > 1 && strncmp(path, mapped->root, root) == 0 && path[root] == '/')
        path += root;
    if (!fnmatch("libcupti[.-]*", name, 0) || !fnmatch("/memfd:*cupti*", path, 0)) {
        const char *deleted = strstr(path, " (deleted)");
        snprintf(mapped->cupti, PATH_MAX, "%.*s", (int)(deleted ? deleted - path : PATH_MAX - 1),
                 path);
    }
    if (fnmatch("libcuda.so.*", name, 0) == 0)
        mapped->driver = major_in_name(name);
    for (size_t i = 0; i < COUNT_OF(near_libraries); i++)
        if ((i == 0 || !mapped->near[0]) && fnmatch(near_libraries[i], name, 0) == 0)
            snprintf(mapped->near, PATH_MAX, "%.*s", (int)(name - path), path);
    return true;
}

static void read_mapped(int32_t pid, struct mapped *mapped)
{
    char link[64];
    memset(mapped, 0, sizeof *mapped);
    snprintf(link, sizeof link, "/proc/%d/root", pid);
    if (readlink(link, mapped->root, sizeof mapped->root - 1) < 0)
        mapped->root[0] = '\0';
    proc_mappings(pid, visit_mapping, mapped);
}

static int guess_driver_version(int driver)
{
    struct tegra_release release;
    char text[64];
    if (driver <= 1 && tegra_release(&release))
        return release.cuda * 1000;
    if (driver <= 1 &&
        proc_read(text, sizeof text, "%s/sys/module/nvidia/version", tegra_root()) > 0)
        driver = (int)strtol(text, NULL, 10);
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (driver >= drivers[i].from_driver)
            return drivers[i].major * 1000;
    return 0;
}

static bool is_library(const char *path)
{
    char bytes[sizeof(Elf64_Ehdr) + 1];
    Elf64_Ehdr header;
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        proc_read(bytes, sizeof bytes, "%s", path) != sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
           header.e_machine == MACHINE;
}

/* The newest major version that fits wins, then the toolkit that is named after the driver. */
static void consider(struct libcupti_search *search, const char *path)
{
    char resolved[PATH_MAX], toolkit[32];
    int major = major_in_name(path), driver = search->driver_version;
    if (major < OLDEST_MAJOR || !container_resolve(search->pid, path, resolved) ||
        !is_library(resolved))
        return;
    if (driver && major > driver / 1000) {
        search->too_new = major;
        return;
    }
    snprintf(toolkit, sizeof toolkit, "/cuda-%d.%d/", driver / 1000, driver % 1000 / 10);
    int rank = 2 * major + (strstr(resolved, toolkit) != NULL);
    if (rank > search->rank) {
        search->rank = rank;
        snprintf(search->path, sizeof search->path, "%s", path);
    }
}

/* `folder` is taken as it is; `pattern` is relative to it and may hold wildcards. */
static void expand(struct libcupti_search *search, const char *folder, const char *pattern)
{
    char part[NAME_MAX + 1], path[PATH_MAX];
    pattern += strspn(pattern, "/");
    if (!*pattern) {
        consider(search, folder);
        return;
    }
    size_t length = strcspn(pattern, "/");
    snprintf(part, sizeof part, "%.*s", (int)length, pattern);
    if (!strchr(part, '*')) {
        if (snprintf(path, sizeof path, "%s/%s", folder, part) < PATH_MAX)
            expand(search, strcmp(part, ".") == 0 ? folder : path, pattern + length);
        return;
    }
    struct dirent **entries = NULL;
    int count =
        search->steps++ < PATTERNS_PER_SEARCH && container_resolve(search->pid, folder, path)
            ? scandir(path, &entries, NULL, versionsort)
            : 0;
    for (int i = 0; i < count; i++) {
        if (fnmatch(part, entries[i]->d_name, FNM_PERIOD) == 0 &&
            snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name) < PATH_MAX)
            expand(search, path, pattern + length);
        free(entries[i]);
    }
    free(entries);
}

/* Does nothing once an earlier call has found one. */
static void search_folders(struct libcupti_search *search, const char *base,
                           const char *const *folders, size_t count)
{
    char pattern[256], folder[PATH_MAX];
    size_t length = (size_t)snprintf(folder, sizeof folder, "%s", base);
    if (search->rank || length >= sizeof folder)
        return;
    while (length > 0 && folder[length - 1] == '/')
        folder[--length] = '\0';
    for (size_t i = 0; i < count; i++) {
        snprintf(pattern, sizeof pattern, "%s/libcupti.so.*", folders[i]);
        expand(search, folder, pattern);
    }
}

static void search_library_path(struct libcupti_search *search)
{
    char list[16384], link[64], folder[2 * PATH_MAX], here[PATH_MAX] = "", *rest = NULL;
    if (!proc_variable(search->pid, "LD_LIBRARY_PATH", list, sizeof list))
        return;
    snprintf(link, sizeof link, "/proc/%d/cwd", search->pid);
    bool placed = readlink(link, here, sizeof here - 1) > 0;
    for (char *entry = strtok_r(list, ":", &rest); entry; entry = strtok_r(NULL, ":", &rest)) {
        if (entry[0] == '/')
            search_folders(search, entry, near_folders, 1);
        else if (placed && snprintf(folder, sizeof folder, "%s/%s", here, entry) > 0)
            search_folders(search, folder, near_folders, 1);
    }
}

static bool search_process(struct libcupti_search *search, const char *near)
{
    char prefix[PATH_MAX];
    if (near[0])
        search_folders(search, near, near_folders, COUNT_OF(near_folders));
    search_library_path(search);
    for (size_t i = 0; i < COUNT_OF(prefix_variables); i++)
        if (proc_variable(search->pid, prefix_variables[i], prefix, sizeof prefix) &&
            prefix[0] == '/')
            search_folders(search, prefix, prefix_folders, COUNT_OF(prefix_folders));
    search_folders(search, "", system_folders, COUNT_OF(system_folders));
    return search->rank > 0;
}

/* For a file of ours: the process loads it by name if it has the very same file there. */
static enum libcupti_choice offer(int32_t pid, const char *path)
{
    char resolved[PATH_MAX];
    struct stat ours, theirs;
    bool same = container_resolve(pid, path, resolved) && stat(resolved, &theirs) == 0 &&
                stat(path, &ours) == 0 && ours.st_dev == theirs.st_dev &&
                ours.st_ino == theirs.st_ino;
    return same && container_may_access(pid, path, R_OK) ? LIBCUPTI_INSIDE : LIBCUPTI_LENT;
}

static enum libcupti_choice take_wanted(int32_t pid, const char *wanted, char found[PATH_MAX],
                                        struct error *error)
{
    char resolved[PATH_MAX];
    if (realpath(wanted, found) && is_library(found))
        return offer(pid, found);
    snprintf(found, PATH_MAX, "%s", wanted);
    if (wanted[0] == '/' && container_resolve(pid, wanted, resolved) && is_library(resolved))
        return LIBCUPTI_INSIDE;
    error_set(error,
              "--cupti %s is not a shared library for this machine. Name a file such as "
              "/usr/local/cuda/lib64/libcupti.so.12",
              wanted);
    return LIBCUPTI_MISSING;
}

static void explain_missing(int32_t pid, const struct libcupti_search *search, struct error *error)
{
    char found[96] = "no libcupti was found", package[48] = "cuda-cupti-MAJOR-MINOR";
    int major = search->driver_version / 1000, minor = search->driver_version % 1000 / 10;
    if (search->too_new)
        snprintf(found, sizeof found, "libcupti %d is too new for a CUDA %d driver",
                 search->too_new, major);
    if (major && minor)
        snprintf(package, sizeof package, "cuda-cupti-%d-%d", major, minor);
    else if (major)
        snprintf(package, sizeof package, "'cuda-cupti-%d-?'", major);
    const char *where = "";
    if (container_holds_us())
        where = " in this container, or run dstop on the host, which lends its own";
    else if (!container_same_namespace(pid, getpid(), "mnt"))
        where = " on the host, and dstop lends it to the container";
    error_set(error, "no GPU lanes: %s. Run: sudo apt install %s%s. Or name one with --cupti FILE",
              found, package, where);
}

static enum libcupti_choice locate(int32_t pid, const struct mapped *mapped, const char *wanted,
                                   struct libcupti_search *search, struct error *error)
{
    if (mapped->cupti[0]) {
        memcpy(search->path, mapped->cupti, PATH_MAX);
        return LIBCUPTI_LOADED;
    }
    if (wanted)
        return take_wanted(pid, wanted, search->path, error);
    if (search_process(search, mapped->near))
        return LIBCUPTI_INSIDE;
    search->pid = getpid();
    search->steps = 0;
    if (search_process(search, ""))
        return offer(pid, search->path);
    explain_missing(pid, search, error);
    return LIBCUPTI_MISSING;
}

enum libcupti_choice libcupti_find(int32_t pid, int driver_version, const char *wanted,
                                   struct libcupti_found *found, struct error *error)
{
    struct mapped mapped;
    read_mapped(pid, &mapped);
    struct libcupti_search search = {
        .pid = pid,
        .driver_version = driver_version ? driver_version : guess_driver_version(mapped.driver)};
    enum libcupti_choice choice = locate(pid, &mapped, wanted, &search, error);
    int driver = search.driver_version / 1000, major = major_in_name(search.path);
    snprintf(found->path, sizeof found->path, "%s", choice == LIBCUPTI_MISSING ? "" : search.path);
    found->cuda = major && (major < driver || !driver) ? major : driver;
    return choice;
}

enum libcupti_choice libcupti_choose(int32_t pid, int driver_version, const char *wanted,
                                     char *path, size_t size, struct error *error)
{
    struct libcupti_found found;
    enum libcupti_choice choice = libcupti_find(pid, driver_version, wanted, &found, error);
    snprintf(path, size, "%s", found.path);
    return tegra_allows_cupti(pid, found.cuda, error) ? choice : LIBCUPTI_FORBIDDEN;
}
