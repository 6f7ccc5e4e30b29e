/* Looks into a process's own view of the files, which may be a container's. */
#ifndef DSTOP_CAPTURE_PROCESS_CONTAINER_H
#define DSTOP_CAPTURE_PROCESS_CONTAINER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* `kind` is a name in /proc/PID/ns. True also when it cannot be told. */
bool container_same_namespace(int32_t pid, int32_t other_pid, const char *kind);
/* The container's name or short id; empty for a process that is where dstop is. */
void container_name(int32_t pid, char *name, size_t size);
/* Whether dstop itself runs in one. */
bool container_holds_us(void);
/* A path by which dstop reaches what the process calls `path`. Links are followed inside the
 * process's root, where the kernel would follow them in ours. False if there is no such file. */
bool container_resolve(int32_t pid, const char *path, char resolved[PATH_MAX]);
/* Whether the modes of `path`, and of the folders above it, let the process have R_OK or W_OK. */
bool container_may_access(int32_t pid, const char *path, int access);
/* The effective user, as dstop's user namespace numbers it; -1 when it is not known. */
int64_t container_user(int32_t pid);

#endif
