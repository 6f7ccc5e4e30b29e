/* SQLite on a file that is already open, with no locks, and making no side files. A commit is
 * atomic however the writer ends; docs/format.md gives the layout. */
#ifndef DSTOP_MODEL_FORMATS_CAPTURE_VFS_H
#define DSTOP_MODEL_FORMATS_CAPTURE_VFS_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PAGE_BYTES = 4096
};

struct vfs;

/* Borrows both descriptors. `log_fd` is the write-ahead log of a file that is only read, or -1.
 * Such a file is not trusted: none of its views, triggers or virtual tables run. NULL when memory
 * runs out. */
struct vfs *vfs_open(int fd, int log_fd, bool writing);
/* Drops whatever was written since the last vfs_commit. */
void vfs_close(struct vfs *vfs);
sqlite3 *vfs_database(const struct vfs *vfs);
/* Of the file and its log. */
uint64_t vfs_size_bytes(const struct vfs *vfs);
/* Part or all of one page, as SQLite would see it. False where there is a log. */
bool vfs_read(struct vfs *vfs, void *bytes, size_t size_bytes, int64_t offset);
/* Makes the transactions that SQLite has committed part of the file. */
bool vfs_commit(struct vfs *vfs);
/* Why the latest operation failed, in the system's words where it was the system that failed. */
const char *vfs_failure(const struct vfs *vfs);

#endif
