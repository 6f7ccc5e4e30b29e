/* An SQLite VFS for one file. New pages go straight to its end, where no reader looks yet. Changes
 * to old pages are held back; a commit writes them as a trailer, then in place, then cuts the
 * trailer off. A reader that finds a whole trailer takes those pages from it. */
#include "model/formats/capture/vfs.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "model/base/array.h"

#define TRAILER_MAGIC "dstopend"

enum {
    MAX_HELD_PAGES = 1 << 16,
    MAX_VALUE_BYTES = 1 << 24
};

/* Both are written as they are, so their numbers are little-endian. */
struct held_page {
    uint64_t offset;
    unsigned char bytes[PAGE_BYTES];
};

struct trailer_end {
    uint32_t count, checksum;
    char magic[8];
};

struct vfs {
    sqlite3_vfs vfs;
    char name[32];
    sqlite3 *database;
    int fd, log_fd, failure;
    bool writing;
    int64_t committed_bytes, size_bytes, log_bytes;
    ARRAY(struct held_page) held;
};

struct vfs_file {
    sqlite3_file base;
    struct vfs *vfs;
    bool is_log;
};

static struct vfs *vfs_of(sqlite3_file *file)
{
    return ((struct vfs_file *)file)->vfs;
}

static bool is_log(const sqlite3_file *file)
{
    return ((const struct vfs_file *)file)->is_log;
}

static struct held_page *find_held(const struct vfs *vfs, int64_t offset)
{
    uint64_t wanted = htole64((uint64_t)(offset - offset % PAGE_BYTES));
    for (size_t i = 0; i < vfs->held.count; i++)
        if (vfs->held.items[i].offset == wanted)
            return &vfs->held.items[i];
    return NULL;
}

static bool write_all(struct vfs *vfs, const void *bytes, size_t size_bytes, int64_t offset)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t count =
            pwrite(vfs->fd, (const char *)bytes + done, size_bytes - done, offset + (int64_t)done);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0) {
            vfs->failure = count < 0 ? errno : ENOSPC;
            return false;
        }
        done += (size_t)count;
    }
    return true;
}

static int read_bytes(struct vfs *vfs, int fd, void *bytes, int size, int64_t offset)
{
    const struct held_page *held = fd == vfs->fd ? find_held(vfs, offset) : NULL;
    if (held && offset % PAGE_BYTES + size <= PAGE_BYTES) {
        memcpy(bytes, held->bytes + offset % PAGE_BYTES, (size_t)size);
        return SQLITE_OK;
    }
    ssize_t count = pread(fd, bytes, (size_t)size, offset);
    if (count < 0) {
        vfs->failure = errno;
        return SQLITE_IOERR_READ;
    }
    memset((char *)bytes + count, 0, (size_t)(size - count));
    return count == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

bool vfs_read(struct vfs *vfs, void *bytes, size_t size_bytes, int64_t offset)
{
    return vfs->log_bytes == 0 &&
           read_bytes(vfs, vfs->fd, bytes, (int)size_bytes, offset) == SQLITE_OK;
}

static int file_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    struct vfs *vfs = vfs_of(file);
    return read_bytes(vfs, is_log(file) ? vfs->log_fd : vfs->fd, bytes, size, offset);
}

static int file_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct vfs *vfs = vfs_of(file);
    if (!vfs->writing || size != PAGE_BYTES || offset % PAGE_BYTES != 0)
        return SQLITE_IOERR_WRITE;
    if (offset + size > vfs->size_bytes)
        vfs->size_bytes = offset + size;
    if (offset >= vfs->committed_bytes)
        return write_all(vfs, bytes, PAGE_BYTES, offset) ? SQLITE_OK : SQLITE_IOERR_WRITE;
    struct held_page *held = find_held(vfs, offset);
    if (!held) {
        if (!ARRAY_RESERVE(vfs->held, vfs->held.count + 1))
            return SQLITE_IOERR_NOMEM;
        held = &vfs->held.items[vfs->held.count++];
        held->offset = htole64((uint64_t)offset);
    }
    memcpy(held->bytes, bytes, PAGE_BYTES);
    return SQLITE_OK;
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size_bytes)
{
    *size_bytes = is_log(file) ? vfs_of(file)->log_bytes : vfs_of(file)->size_bytes;
    return SQLITE_OK;
}

static int file_traits(sqlite3_file *file)
{
    /* SQLite does not look for the log of an immutable file. */
    const struct vfs *vfs = vfs_of(file);
    return vfs->writing || vfs->log_bytes ? SQLITE_IOCAP_POWERSAFE_OVERWRITE
                                          : SQLITE_IOCAP_IMMUTABLE;
}

#define UNUSED __attribute__((unused))

static int file_close(sqlite3_file *file UNUSED)
{
    return SQLITE_OK;
}

static int file_truncate(sqlite3_file *file UNUSED, sqlite3_int64 size_bytes UNUSED)
{
    return SQLITE_OK;
}

static int file_ignore(sqlite3_file *file UNUSED, int level UNUSED)
{
    return SQLITE_OK;
}

static int file_reserved(sqlite3_file *file UNUSED, int *reserved)
{
    *reserved = 0;
    return SQLITE_OK;
}

static int file_control(sqlite3_file *file UNUSED, int operation UNUSED, void *argument UNUSED)
{
    return SQLITE_NOTFOUND;
}

static int file_sector_bytes(sqlite3_file *file UNUSED)
{
    return PAGE_BYTES;
}

static int open_file(sqlite3_vfs *vfs, const char *name UNUSED, sqlite3_file *file, int flags,
                     int *granted)
{
    static const sqlite3_io_methods methods = {
        .iVersion = 1,
        .xClose = file_close,
        .xRead = file_read,
        .xWrite = file_write,
        .xTruncate = file_truncate,
        .xSync = file_ignore,
        .xFileSize = file_size,
        .xLock = file_ignore,
        .xUnlock = file_ignore,
        .xCheckReservedLock = file_reserved,
        .xFileControl = file_control,
        .xSectorSize = file_sector_bytes,
        .xDeviceCharacteristics = file_traits,
    };
    bool known = flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL);
    *(struct vfs_file *)file =
        (struct vfs_file){{known ? &methods : NULL}, vfs->pAppData, flags & SQLITE_OPEN_WAL};
    if (granted)
        *granted = flags;
    return known ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int vfs_delete(sqlite3_vfs *vfs UNUSED, const char *name UNUSED, int sync UNUSED)
{
    return SQLITE_OK;
}

static int vfs_access(sqlite3_vfs *vfs, const char *name, int flags UNUSED, int *found)
{
    *found = ((const struct vfs *)vfs->pAppData)->log_bytes > 0 && strcmp(name, "file-wal") == 0;
    return SQLITE_OK;
}

static int vfs_full_path(sqlite3_vfs *vfs UNUSED, const char *name, int size, char *path)
{
    snprintf(path, (size_t)size, "%s", name);
    return SQLITE_OK;
}

static uint32_t held_checksum(const struct vfs *vfs, size_t count)
{
    return htole32(
        (uint32_t)crc32_z(0, (const void *)vfs->held.items, count * sizeof(struct held_page)));
}

static void read_trailer(struct vfs *vfs)
{
    struct trailer_end end;
    int64_t end_at = vfs->size_bytes - (int64_t)sizeof end;
    if (end_at < 0 || pread(vfs->fd, &end, sizeof end, end_at) != sizeof end ||
        memcmp(end.magic, TRAILER_MAGIC, sizeof end.magic) != 0)
        return;
    size_t count = le32toh(end.count);
    int64_t size_bytes = (int64_t)(count * sizeof(struct held_page));
    if (count <= MAX_HELD_PAGES && size_bytes <= end_at && ARRAY_RESERVE(vfs->held, count) &&
        pread(vfs->fd, vfs->held.items, (size_t)size_bytes, end_at - size_bytes) == size_bytes &&
        held_checksum(vfs, count) == end.checksum)
        vfs->held.count = count;
}

static void distrust(sqlite3 *database)
{
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
#ifdef SQLITE_DBCONFIG_TRUSTED_SCHEMA /* from 3.31 */
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
#endif
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(database, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    /* So a log needs no shared memory, and is never written back. */
    sqlite3_db_config(database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_exec(database, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
    sqlite3_exec(database, "PRAGMA cell_size_check = ON", NULL, NULL, NULL);
}

struct vfs *vfs_open(int fd, int log_fd, bool writing)
{
    struct stat status;
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    struct vfs *vfs = usual && fstat(fd, &status) == 0 ? calloc(1, sizeof *vfs) : NULL;
    if (!vfs)
        return NULL;
    *vfs = (struct vfs){.vfs = *usual, .fd = fd, .log_fd = log_fd, .writing = writing};
    vfs->committed_bytes = vfs->size_bytes = status.st_size;
    if (log_fd >= 0 && fstat(log_fd, &status) == 0)
        vfs->log_bytes = status.st_size;
    snprintf(vfs->name, sizeof vfs->name, "dstop-%p", (void *)vfs);
    vfs->vfs.zName = vfs->name;
    vfs->vfs.pAppData = vfs;
    vfs->vfs.szOsFile = sizeof(struct vfs_file);
    vfs->vfs.xOpen = open_file;
    vfs->vfs.xDelete = vfs_delete;
    vfs->vfs.xAccess = vfs_access;
    vfs->vfs.xFullPathname = vfs_full_path;
    if (!writing)
        read_trailer(vfs);
    int flags = SQLITE_OPEN_NOMUTEX | (writing ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    if (sqlite3_vfs_register(&vfs->vfs, 0) != SQLITE_OK ||
        sqlite3_open_v2("file", &vfs->database, flags, vfs->name) != SQLITE_OK) {
        vfs_close(vfs);
        return NULL;
    }
    if (!writing)
        distrust(vfs->database);
    sqlite3_exec(vfs->database, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL);
    return vfs;
}

static void cut_to_committed(struct vfs *vfs)
{
    /* What lies beyond is harmless, so a failure is only noted. */
    if (ftruncate(vfs->fd, vfs->committed_bytes) != 0)
        vfs->failure = errno;
}

void vfs_close(struct vfs *vfs)
{
    if (!vfs)
        return;
    sqlite3_close(vfs->database);
    sqlite3_vfs_unregister(&vfs->vfs);
    if (vfs->writing && vfs->size_bytes > vfs->committed_bytes)
        cut_to_committed(vfs);
    free(vfs->held.items);
    free(vfs);
}

sqlite3 *vfs_database(const struct vfs *vfs)
{
    return vfs->database;
}

uint64_t vfs_size_bytes(const struct vfs *vfs)
{
    return (uint64_t)(vfs->size_bytes + vfs->log_bytes);
}

bool vfs_commit(struct vfs *vfs)
{
    size_t count = vfs->held.count, held_bytes = count * sizeof(struct held_page);
    struct trailer_end end = {htole32((uint32_t)count), held_checksum(vfs, count), {0}};
    memcpy(end.magic, TRAILER_MAGIC, sizeof end.magic);
    if (!write_all(vfs, vfs->held.items, held_bytes, vfs->size_bytes) ||
        !write_all(vfs, &end, sizeof end, vfs->size_bytes + (int64_t)held_bytes)) {
        cut_to_committed(vfs);
        return false;
    }
    vfs->committed_bytes = vfs->size_bytes;
    for (size_t i = 0; i < count; i++) {
        const struct held_page *held = &vfs->held.items[i];
        if (!write_all(vfs, held->bytes, PAGE_BYTES, (int64_t)le64toh(held->offset)))
            return false;
    }
    vfs->held.count = 0;
    cut_to_committed(vfs);
    return true;
}

const char *vfs_failure(const struct vfs *vfs)
{
    return vfs->failure ? strerror(vfs->failure) : sqlite3_errmsg(vfs->database);
}
