/* The offsets are written out here, apart from the agent's declarations, so that a slip in one is
 * caught by the other. */
#include "tests/fakes/replay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const struct {
    uint32_t kind, times_at, name_at;
} layouts[] = {{1, 16, 0},  {2, 16, 0},    {4, 8, 0}, {5, 8, 0},
               {8, 0, 136}, {10, 16, 104}, {38, 8, 0}};

static struct {
    uint64_t pointer;
    char text[256];
} names[16];

static void read_names(const char *stem)
{
    char path[4096], line[300];
    snprintf(path, sizeof path, "%s.names", stem);
    FILE *file = fopen(path, "re");
    for (size_t i = 0; file && i < 16 && fgets(line, sizeof line, file); i++) {
        char *text;
        names[i].pointer = strtoull(line, &text, 16);
        text += strspn(text, " \t");
        snprintf(names[i].text, sizeof names[i].text, "%.*s", (int)strcspn(text, "\n"), text);
    }
    if (file)
        fclose(file);
}

static void mend_name(uint8_t *field)
{
    uint64_t pointer;
    memcpy(&pointer, field, sizeof pointer);
    const char *text = NULL;
    for (size_t i = 0; i < 16; i++)
        if (names[i].pointer == pointer)
            text = names[i].text;
    memcpy(field, &text, sizeof text);
}

struct extent {
    int64_t first_ns, last_ns;
};

static struct extent pass(const char *stem, int64_t shift_ns, replay_sink *sink)
{
    char path[4096];
    snprintf(path, sizeof path, "%s.bin.gz", stem);
    gzFile file = gzopen(path, "rbe");
    struct extent extent = {INT64_MAX, 0};
    int64_t record[128];
    for (uint32_t size; file && gzread(file, &size, 4) == 4 && size <= sizeof record;) {
        if (size == 0 || gzread(file, record, size) != (int)size)
            continue;
        for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
            if (layouts[i].kind != (uint32_t)record[0])
                continue;
            if (layouts[i].name_at)
                mend_name((uint8_t *)record + layouts[i].name_at);
            int64_t *times = record + layouts[i].times_at / 8;
            for (size_t t = 0; layouts[i].times_at && t < 2 && times[t]; t++) {
                times[t] += shift_ns;
                extent.first_ns = times[t] < extent.first_ns ? times[t] : extent.first_ns;
                extent.last_ns = times[t] > extent.last_ns ? times[t] : extent.last_ns;
            }
        }
        if (sink)
            sink((const uint8_t *)record, size);
    }
    if (file)
        gzclose(file);
    return extent;
}

int64_t replay_read(const char *stem, int64_t first_ns, replay_sink *sink)
{
    read_names(stem);
    return pass(stem, first_ns - pass(stem, 0, NULL).first_ns, sink).last_ns;
}
