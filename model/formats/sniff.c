/* A file's name counts only for formats whose heads are not documented. */
#include "model/formats/sniff.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/base/shell.h"
#include "model/base/text.h"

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

#define PERFETTO                                                                                   \
    "a Perfetto protobuf trace, which dstop does not read. Convert it with Perfetto's traceconv "  \
    "json"
#define OTHER_ARCHIVE "an archive of a kind that dstop does not unpack. Unpack it yourself"

/* A file is one of these if it has the start, or its name the end. */
static const struct {
    const char *start, *end, *what;
} unread[] = {
    {"version https://git-lfs.", NULL,
     "a Git LFS pointer, not the file itself. In its repository, run: git lfs pull"},
    {"<!DOCTYPE html", NULL, "a web page. Download the raw file, not the page that shows it"},
    {NULL, ".pftrace", PERFETTO},
    {NULL, ".perfetto-trace", PERFETTO},
    {NULL, ".ncu-rep",
     "an Nsight Compute report, which has no timeline. Record the program with: dstop record"},
    {"7z\xBC\xAF", NULL, OTHER_ARCHIVE},
    {"Rar!\x1A", NULL, OTHER_ARCHIVE},
};

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static uint32_t number_at(const char *bytes, size_t at)
{
    uint32_t number;
    memcpy(&number, bytes + at, sizeof number);
    return be32toh(number);
}

void sniff_head(struct file_head *head, size_t count)
{
    head->count = count;
    memset(head->bytes + count, 0, sizeof head->bytes - count);
    head->database = text_starts_with(head->bytes, "SQLite format 3");
    head->application = head->database ? number_at(head->bytes, APPLICATION_AT) : 0;
}

/* A list of planes, whose first is named near its start. It can begin as JSON does. */
static bool is_xplane(const struct file_head *head)
{
    return head->bytes[0] == '\n' &&
           (memmem(head->bytes, 32, "/host:", 6) || memmem(head->bytes, 32, "/device:", 8));
}

const struct reader *sniff_reader(const struct file_head *head)
{
    for (size_t i = 0; i < COUNT_OF(readers) && !is_xplane(head); i++)
        if (readers[i]->accepts(head))
            return readers[i];
    return NULL;
}

bool sniff_is_report(const struct file_head *head, const char *name)
{
    struct error unused;
    /* What macOS adds to an archive has the names of the files that it describes. */
    return text_starts_with(head->bytes, "NVIDIA Tegra Profiler Report") ||
           ((ends_with(name, ".nsys-rep") || ends_with(name, ".qdrep")) &&
            !text_starts_with(basename(name), "._") && !sniff_reader(head) &&
            !sniff_is_unread(head, name, &unused));
}

bool sniff_is_log(const struct file_head *head)
{
    return (number_at(head->bytes, 0) | 1) == 0x377F0683;
}

bool sniff_is_unread(const struct file_head *head, const char *name, struct error *error)
{
    const char *text = head->bytes + strspn(head->bytes, "\r\n");
    const char *what = NULL;
    for (size_t i = 0; !what && i < COUNT_OF(unread); i++)
        if (unread[i].start ? strncasecmp(text, unread[i].start, strlen(unread[i].start)) == 0
                            : ends_with(name, unread[i].end))
            what = unread[i].what;
    struct shell_word self = shell_path(name), report = shell_renamed(name, ".nsys-rep");
    if (what)
        error_set(error, "%s is %s", name, what);
    else if (is_xplane(head) || ends_with(name, ".xplane.pb"))
        error_set(
            error,
            "%s is an XPlane profile of JAX or TensorFlow, which dstop does not read. Open "
            "the .trace.json.gz beside it, if there is one. Or pip install xprof, and run: "
            "python3 -c 'import sys; from xprof.convert import raw_to_tool_data as r; "
            "print(r.xspace_to_tool_data(sys.argv[1:], \"trace_viewer\", {})[0])' %s | dstop -",
            name, self.text);
    else if (ends_with(name, ".qdstrm"))
        error_set(error,
                  "%s is a raw Nsight Systems stream. Convert it: QdstrmImporter -i %s -o %s && "
                  "nsys export -t sqlite -o %s %s",
                  name, self.text, report.text, shell_renamed(name, ".sqlite").text, report.text);
    else if (text_starts_with(text, "\xFF\xFE") || text_starts_with(text, "\xFE\xFF"))
        error_set(error, "%s is UTF-16 text. Convert it: iconv -f UTF-16 -t UTF-8 %s > %s", name,
                  self.text, shell_renamed(name, ".utf8.json").text);
    else
        return false;
    return true;
}

bool sniff_is_whole(int fd, const char *name, struct error *error)
{
    char header[SQLITE_HEADER_BYTES];
    struct stat status;
    if (pread(fd, header, sizeof header, 0) != sizeof header || fstat(fd, &status) != 0)
        return error_set(error, "%s is truncated: it ends inside its header. Copy it again", name);
    uint64_t page_bytes = number_at(header, PAGE_SIZE_AT) >> 16;
    uint64_t whole_bytes =
        (page_bytes == 1 ? 65536 : page_bytes) * number_at(header, PAGE_COUNT_AT);
    if (number_at(header, CHANGES_AT) == number_at(header, PAGE_COUNT_VALID_AT) &&
        (uint64_t)status.st_size < whole_bytes)
        return error_set(
            error, "%s is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes. Copy it again",
            name, (uint64_t)status.st_size, whole_bytes);
    return true;
}
