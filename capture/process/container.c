/* Reads namespaces, cgroups and credentials from /proc, and walks paths under /proc/PID/root. */
#include "capture/process/container.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/proc.h"

enum {
    ID_DIGITS = 64,
    SHORT_ID_DIGITS = 12,
    LINKS_MOST = 40,
    STATUS_BYTES = 16384,
};

bool container_same_namespace(int32_t pid, int32_t other_pid, const char *kind)
{
    char path[64], other_path[64];
    struct stat one, other;
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    snprintf(other_path, sizeof other_path, "/proc/%d/ns/%s", other_pid, kind);
    return stat(path, &one) != 0 || stat(other_path, &other) != 0 || one.st_ino == other.st_ino;
}

/* Docker, Podman and containerd all put the container's id in the name of its cgroup. */
static bool read_id(int32_t pid, char id[ID_DIGITS + 1])
{
    char text[4096];
    proc_read(text, sizeof text, "/proc/%d/cgroup", pid);
    for (const char *at = text; *at;) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == ID_DIGITS)
            return snprintf(id, ID_DIGITS + 1, "%.*s", ID_DIGITS, at) > 0;
        at += digits ? digits : 1;
    }
    return false;
}

static bool read_docker_name(const char *id, char *name, size_t size)
{
    static const char key[] = "\"Name\":\"/";
    char text[65536];
    proc_read(text, sizeof text, "/var/lib/docker/containers/%s/config.v2.json", id);
    const char *at = strstr(text, key);
    if (at)
        snprintf(name, size, "%.*s", (int)strcspn(at + strlen(key), "\""), at + strlen(key));
    return at != NULL;
}

void container_name(int32_t pid, char *name, size_t size)
{
    char id[ID_DIGITS + 1];
    name[0] = '\0';
    bool own_pids = !container_same_namespace(pid, getpid(), "pid");
    if (!own_pids && container_same_namespace(pid, getpid(), "mnt"))
        return;
    if (read_id(pid, id)) {
        if (!read_docker_name(id, name, size))
            snprintf(name, size, "%.*s", SHORT_ID_DIGITS, id);
    } else if (own_pids) {
        snprintf(name, size, "unnamed");
    }
}

bool container_holds_us(void)
{
    char id[ID_DIGITS + 1];
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
           read_id(getpid(), id);
}

/* Puts a link's target in front of what is left of the path. */
static bool follow_link(const char *link, const char *left, char pending[PATH_MAX])
{
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof target);
    if (length <= 0 || (size_t)length + strlen(left) >= sizeof target)
        return false;
    memcpy(target + length, left, strlen(left) + 1);
    memcpy(pending, target, strlen(target) + 1);
    return true;
}

bool container_resolve(int32_t pid, const char *path, char resolved[PATH_MAX])
{
    char pending[PATH_MAX];
    size_t root = (size_t)snprintf(resolved, PATH_MAX, "/proc/%d/root", pid), used = root;
    if (snprintf(pending, sizeof pending, "%s", path) >= PATH_MAX)
        return false;
    int links = 0;
    for (const char *at = pending; *(at += strspn(at, "/"));) {
        const char *part = at;
        size_t length = strcspn(at, "/");
        struct stat file;
        at += length;
        if (length <= 2 && strncmp(part, "..", length) == 0) {
            while (length == 2 && used > root && resolved[--used] != '/')
                continue;
            continue;
        }
        if (used + length + 2 > PATH_MAX)
            return false;
        snprintf(resolved + used, PATH_MAX - used, "/%.*s", (int)length, part);
        if (lstat(resolved, &file) != 0)
            return false;
        if (!S_ISLNK(file.st_mode)) {
            used += length + 1;
            continue;
        }
        if (++links > LINKS_MOST || !follow_link(resolved, at, pending))
            return false;
        at = pending;
        used = *at == '/' ? root : used;
    }
    resolved[used] = '\0';
    return true;
}

/* The second number of a line such as "Uid: real effective saved files". */
static int64_t effective_id(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    const char *second = line ? strchr(line + strlen(key) + 1, '\t') : NULL;
    return second ? strtoll(second, NULL, 10) : -1;
}

int64_t container_user(int32_t pid)
{
    char status[STATUS_BYTES];
    proc_read(status, sizeof status, "/proc/%d/status", pid);
    return effective_id(status, "\nUid:");
}

static bool in_group(const char *status, gid_t group)
{
    char *at = strstr(status, "\nGroups:");
    for (at = at ? at + strlen("\nGroups:") : NULL; at;) {
        char *end;
        int64_t id = strtoll(at, &end, 10);
        if (end != at && id == group)
            return true;
        at = end == at ? NULL : end;
    }
    return effective_id(status, "\nGid:") == group;
}

static bool mode_allows(const char *status, const char *path, int access)
{
    struct stat file;
    int64_t user = effective_id(status, "\nUid:");
    if (stat(path, &file) != 0)
        return false;
    unsigned shift = user == file.st_uid ? 6 : in_group(status, file.st_gid) ? 3 : 0;
    return user == 0 || ((int)(file.st_mode >> shift) & access) == access;
}

bool container_may_access(int32_t pid, const char *path, int access)
{
    char status[STATUS_BYTES], resolved[PATH_MAX];
    proc_read(status, sizeof status, "/proc/%d/status", pid);
    if (!container_resolve(pid, path, resolved) || !mode_allows(status, resolved, access))
        return false;
    const char *root_end = strstr(resolved, "/root") + strlen("/root");
    for (char *slash; (slash = strrchr(root_end, '/'));) {
        *slash = '\0';
        if (!mode_allows(status, resolved, X_OK))
            return false;
    }
    return true;
}
