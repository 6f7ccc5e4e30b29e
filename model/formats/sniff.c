/* Looks at a file's head, through gzip if need be. Its name counts only for Nsight's own formats,
 * whose heads are not documented. */
#include "model/formats/sniff.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "model/base/shell.h"

enum {
    /* Offsets into an SQLite header. */
    PAGE_SIZE_AT = 16,
    CHANGES_AT = 24,
    PAGE_COUNT_AT = 28,
    APPLICATION_AT = 68,
    PAGE_COUNT_VALID_AT = 92,
    SQLITE_HEADER_BYTES = 100
};

/* The one table of readers. The first that accepts a file reads it. */
#define EACH_READER(ROW) ROW(capture_reader) ROW(nsys_reader) ROW(chrome_reader)

#define DECLARATION(name) extern const struct reader name;
#define ADDRESS(name) &(name),
EACH_READER(DECLARATION)
static const struct reader *const readers[] = {EACH_READER(ADDRESS)};

static bool starts_with(const struct file_head *head, const char *text)
{
    return strncmp((const char *)head->bytes, text, strlen(text)) == 0;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static uint32_t number_at(const struct file_head *head, size_t at)
{
    const unsigned char *bytes = head->bytes + at;
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static bool look_at_database(struct file_head *head, const char *path, uint64_t size_bytes,
                             struct error *error)
{
    uint64_t page_bytes = number_at(head, PAGE_SIZE_AT) >> 16;
    uint64_t whole_bytes = (page_bytes == 1 ? 65536 : page_bytes) * number_at(head, PAGE_COUNT_AT);
    if (head->count < SQLITE_HEADER_BYTES)
        return error_set(error, "%s is truncated: it ends inside its header. Copy it again", path);
    if (number_at(head, CHANGES_AT) == number_at(head, PAGE_COUNT_VALID_AT) &&
        size_bytes < whole_bytes)
        return error_set(
            error, "%s is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes. Copy it again",
            path, size_bytes, whole_bytes);
    head->database = true;
    head->application = number_at(head, APPLICATION_AT);
    return true;
}

static void unpack(struct file_head *head)
{
    struct file_head packed = *head;
    *head = (struct file_head){0};
    z_stream stream = {.next_in = packed.bytes,
                       .avail_in = (uInt)packed.count,
                       .next_out = head->bytes,
                       .avail_out = HEAD_BYTES};
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        return;
    inflate(&stream, Z_SYNC_FLUSH);
    head->count = HEAD_BYTES - stream.avail_out;
    inflateEnd(&stream);
}

static void explain(const struct file_head *head, const char *path, struct error *error)
{
    struct shell_word self = shell_word(path), report = shell_renamed(path, ".nsys-rep"),
                      exported = shell_renamed(path, ".sqlite");
    if (ends_with(path, ".qdstrm"))
        error_set(error,
                  "%s is a raw Nsight Systems stream. Convert it: QdstrmImporter -i %s -o %s && "
                  "nsys export -t sqlite -o %s %s",
                  path, self.text, report.text, exported.text, report.text);
    else if (starts_with(head, "NVIDIA Tegra Profiler Report") || ends_with(path, ".nsys-rep") ||
             ends_with(path, ".qdrep"))
        error_set(error,
                  "%s is an Nsight Systems report, which only nsys can read. Convert it: nsys "
                  "export -t sqlite -o %s %s",
                  path, exported.text, self.text);
    else if (starts_with(head, "\xFF\xFE") || starts_with(head, "\xFE\xFF"))
        error_set(error, "%s is UTF-16 text. Convert it: iconv -f UTF-16 -t UTF-8 %s > %s", path,
                  self.text, shell_renamed(path, ".utf8.json").text);
    else
        error_set(error,
                  "%s is not a dstop capture, an Nsight Systems SQLite export or a PyTorch trace. "
                  "Make a capture with: dstop record",
                  path);
}

const struct reader *sniff_reader(int fd, const char *path, uint64_t size_bytes,
                                  struct error *error)
{
    static const char sqlite_magic[] = "SQLite format 3";
    struct file_head head = {0};
    ssize_t count = pread(fd, head.bytes, HEAD_BYTES, 0);
    if (count <= 0) {
        if (count < 0)
            error_set(error, "cannot read %s: %s", path, strerror(errno));
        else
            error_set(error, "%s is empty. Record or copy it again", path);
        return NULL;
    }
    head.count = (size_t)count;
    if (starts_with(&head, sqlite_magic) && !look_at_database(&head, path, size_bytes, error))
        return NULL;
    if (starts_with(&head, "\x1F\x8B"))
        unpack(&head);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (readers[i]->accepts(&head))
            return readers[i];
    if (starts_with(&head, sqlite_magic))
        error_set(error, "%s is a compressed database. Unpack it: gunzip < %s > %s", path,
                  shell_word(path).text, shell_renamed(path, ".unpacked.db").text);
    else
        explain(&head, path, error);
    return NULL;
}
