/* libarchive's readers, stacked: a decompressor, on it an archive, and on that the same pair for
 * each of its files. Each passes on unchanged what it does not know. All bytes go from one to the
 * next through `pull`, which holds them to the limit, also those that libarchive skips. */
#include "model/io/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "model/base/units.h"

enum {
    LAYERS = 6,
    BLOCK_BYTES = 1 << 16
};

struct gzip_trailer {
    uint32_t checksum, size_bytes;
};

struct unpack_layer {
    struct unpack *unpack;
    struct archive *reader;
    bool starved;                /* its input has ended */
    bool ended;                  /* so has the entry that it is giving */
    struct gzip_trailer given;   /* what that entry's should be */
    struct gzip_trailer trailer; /* the last bytes of its input */
    char input[BLOCK_BYTES];
};

struct unpack {
    int fd;
    struct progress progress;
    uint64_t size_bytes, at_bytes, limit_bytes;
    uint64_t given_bytes[LAYERS]; /* by all readers at each depth */
    locale_t utf8;                /* in any other, libarchive drops names that are not ASCII */
    uint32_t entries;
    struct unpack_file file;
    enum unpack_state state;
    char why[128];
    size_t depth;
    struct unpack_layer layers[LAYERS];
};

static void fail(struct unpack *unpack, enum unpack_state state, const char *why)
{
    /* What follows from a failure says less than the failure did. */
    if (unpack->state != UNPACK_FINE && (state < UNPACK_NO_MEMORY || state <= unpack->state))
        return;
    unpack->state = state;
    snprintf(unpack->why, sizeof unpack->why, "%s", why ? why : "it makes no sense");
}

static void fail_reading(struct unpack_layer *layer)
{
    fail(layer->unpack,
         archive_errno(layer->reader) == ENOMEM || errno == ENOMEM ? UNPACK_NO_MEMORY
         : layer->starved                                          ? UNPACK_CUT
                                                                   : UNPACK_DAMAGED,
         archive_error_string(layer->reader));
}

/* libarchive skips gzip's checksum. A trailer with another size is that of the last of several. */
static void check_gzip(struct unpack_layer *layer, const void *bytes, size_t count)
{
    layer->given.checksum = (uint32_t)crc32_z(layer->given.checksum, bytes, count);
    layer->given.size_bytes += (uint32_t)count;
    if (count == 0 && layer->given.size_bytes == le32toh(layer->trailer.size_bytes) &&
        layer->given.checksum != le32toh(layer->trailer.checksum))
        fail(layer->unpack, UNPACK_DAMAGED, "its checksum is wrong");
}

static size_t pull(struct unpack_layer *layer, void *bytes, size_t size_bytes)
{
    struct unpack *unpack = layer->unpack;
    if (layer->ended || unpack->state >= UNPACK_NO_MEMORY)
        return 0;
    errno = 0;
    la_ssize_t count = archive_read_data(layer->reader, bytes,
                                         size_bytes < BLOCK_BYTES ? size_bytes : BLOCK_BYTES);
    layer->ended = count <= 0;
    if (count < 0) {
        fail_reading(layer);
        return 0;
    }
    if (archive_filter_code(layer->reader, 0) == ARCHIVE_FILTER_GZIP)
        check_gzip(layer, bytes, (size_t)count);
    if ((unpack->given_bytes[layer - unpack->layers] += (uint64_t)count) > unpack->limit_bytes)
        fail(unpack, UNPACK_TOO_LARGE, "");
    progress_tell(unpack->progress, "unpacking", unpack_share(unpack));
    return (size_t)count;
}

static size_t pull_stored(struct unpack *unpack, void *bytes)
{
    ssize_t count = pread(unpack->fd, bytes, BLOCK_BYTES, (off_t)unpack->at_bytes);
    if (count < 0) {
        fail(unpack, UNPACK_DAMAGED, strerror(errno));
        return 0;
    }
    unpack->at_bytes += (uint64_t)count;
    return (size_t)count;
}

static la_ssize_t feed(struct archive *reader, void *context, const void **bytes)
{
    (void)reader;
    struct unpack_layer *layer = context;
    size_t count = layer == layer->unpack->layers ? pull_stored(layer->unpack, layer->input)
                                                  : pull(layer - 1, layer->input, BLOCK_BYTES);
    char *trailer = (char *)&layer->trailer;
    size_t fresh = count < sizeof layer->trailer ? count : sizeof layer->trailer;
    memmove(trailer, trailer + fresh, sizeof layer->trailer - fresh);
    memcpy(trailer + sizeof layer->trailer - fresh, layer->input + count - fresh, fresh);
    layer->starved = count == 0;
    *bytes = layer->input;
    return (la_ssize_t)count;
}

static void pop(struct unpack *unpack)
{
    archive_read_free(unpack->layers[--unpack->depth].reader);
}

static void push(struct unpack *unpack)
{
    struct unpack_layer *layer = &unpack->layers[unpack->depth];
    *layer = (struct unpack_layer){.unpack = unpack, .reader = archive_read_new()};
    if (!layer->reader) {
        fail(unpack, UNPACK_NO_MEMORY, "");
        return;
    }
    errno = 0;
    archive_read_support_format_raw(layer->reader);
    archive_read_support_format_empty(layer->reader);
    if (unpack->depth++ % 2 == 0) {
        archive_read_support_filter_gzip(layer->reader);
        archive_read_support_filter_xz(layer->reader);
        archive_read_support_filter_zstd(layer->reader);
        archive_read_support_filter_bzip2(layer->reader);
    } else if (unpack->depth < LAYERS) {
        archive_read_support_format_tar(layer->reader);
        archive_read_support_format_zip_streamable(layer->reader);
    }
    if (archive_read_open(layer->reader, layer, NULL, feed, NULL) != ARCHIVE_OK) {
        fail_reading(layer);
        pop(unpack);
    }
}

struct unpack *unpack_open(int fd, struct progress progress)
{
    struct stat status;
    struct unpack *unpack = fstat(fd, &status) == 0 ? calloc(1, sizeof *unpack) : NULL;
    if (!unpack)
        return NULL;
    unpack->fd = fd;
    unpack->progress = progress;
    unpack->size_bytes = (uint64_t)status.st_size;
    unpack->limit_bytes = unpack->size_bytes > UNPACK_LIMIT_BYTES / UNPACK_LIMIT_RATIO
                              ? unpack->size_bytes * UNPACK_LIMIT_RATIO
                              : UNPACK_LIMIT_BYTES;
    unpack->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    push(unpack);
    return unpack;
}

void unpack_close(struct unpack *unpack)
{
    if (!unpack)
        return;
    while (unpack->depth > 0)
        pop(unpack);
    if (unpack->utf8)
        freelocale(unpack->utf8);
    free(unpack);
}

/* False at the layer's end. */
static bool next_entry(struct unpack_layer *layer, struct archive_entry **entry)
{
    struct unpack *unpack = layer->unpack;
    locale_t before = uselocale(unpack->utf8);
    errno = 0;
    int result = archive_read_next_header(layer->reader, entry);
    bool found = result == ARCHIVE_OK || result == ARCHIVE_WARN;
    if (found && archive_format(layer->reader) != ARCHIVE_FORMAT_RAW) {
        const char *name = archive_entry_pathname(*entry);
        bool zip = (archive_format(layer->reader) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_ZIP;
        unpack->file.name = name ? name : "";
        unpack->file.archive = unpack->depth > 2 ? NULL : zip ? "zip" : "tar";
        if (++unpack->entries > UNPACK_MOST_FILES)
            fail(unpack, UNPACK_TOO_MANY, "");
        if ((uint64_t)archive_entry_size(*entry) > unpack->limit_bytes)
            fail(unpack, UNPACK_TOO_LARGE, "");
    }
    uselocale(before);
    if (!found && result != ARCHIVE_EOF)
        fail_reading(layer);
    layer->ended = !found;
    return found;
}

const struct unpack_file *unpack_next(struct unpack *unpack)
{
    while (unpack->depth > 0 && unpack->state < UNPACK_NO_MEMORY) {
        struct unpack_layer *layer = &unpack->layers[unpack->depth - 1];
        struct archive_entry *entry;
        if (!next_entry(layer, &entry)) {
            pop(unpack);
        } else if (unpack->depth % 2 == 0 && archive_format(layer->reader) == ARCHIVE_FORMAT_RAW) {
            unpack->file.number++;
            unpack->file.compressed = archive_filter_count(layer[-1].reader) > 1;
            return &unpack->file;
        } else if (archive_entry_filetype(entry) == AE_IFREG) {
            push(unpack);
        }
    }
    return NULL;
}

void unpack_seek(struct unpack *unpack, uint32_t number)
{
    while (unpack->file.number < number && unpack->depth > 0 && unpack->state < UNPACK_NO_MEMORY) {
        /* What went wrong with the files before it is not this one's. */
        unpack->state = UNPACK_FINE;
        unpack_next(unpack);
    }
}

size_t unpack_read(struct unpack *unpack, void *bytes, size_t size_bytes)
{
    size_t done = 0;
    for (size_t count = unpack->depth; count > 0 && done < size_bytes; done += count)
        count = pull(&unpack->layers[unpack->depth - 1], (char *)bytes + done, size_bytes - done);
    return done;
}

enum unpack_state unpack_finish(struct unpack *unpack)
{
    enum unpack_state own = unpack->state;
    for (size_t depth = unpack->depth; depth > 1; depth--)
        while (pull(&unpack->layers[depth - 2], unpack->layers[depth - 1].input, BLOCK_BYTES) > 0)
            continue;
    /* A cut after the file's end has taken nothing from it. */
    if (unpack->state == UNPACK_CUT)
        unpack->state = own;
    return unpack->state;
}

void unpack_weigh(struct unpack *unpack)
{
    char bytes[BLOCK_BYTES];
    /* The share runs a block ahead, which hides much of what packs very well. */
    for (double most = (double)unpack->limit_bytes / (double)unpack->size_bytes;
         (double)unpack->given_bytes[0] > most * ((double)unpack->at_bytes - 2 * BLOCK_BYTES) &&
         unpack_read(unpack, bytes, sizeof bytes) > 0;)
        continue;
}

double unpack_share(const struct unpack *unpack)
{
    return unpack->at_bytes < unpack->size_bytes
               ? (double)unpack->at_bytes / (double)unpack->size_bytes
               : 1;
}

enum unpack_state unpack_state(const struct unpack *unpack)
{
    return unpack->state;
}

bool unpack_refuse(const struct unpack *unpack, const char *path, struct error *error)
{
    static const char fix[] = "Unpack the trace yourself, and open that";
    switch (unpack->state) {
    case UNPACK_NO_MEMORY:
        return error_set(error, "memory ran out while unpacking %s. %s", path, fix);
    case UNPACK_TOO_LARGE:
        return error_set(error, "%s unpacks to more than the limit of %s. %s", path,
                         units_bytes(unpack->limit_bytes).text, fix);
    case UNPACK_TOO_MANY:
        return error_set(error, "%s holds more than the limit of %d files. %s", path,
                         UNPACK_MOST_FILES, fix);
    case UNPACK_CUT:
        return error_set(error, "%s is cut off, and cannot be unpacked. Copy it again", path);
    default:
        return error_set(error, "%s cannot be unpacked: %s. Copy it again, or unpack it yourself",
                         path, unpack->why);
    }
}
