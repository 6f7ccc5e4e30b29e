/* One pass over the heads. A file on its own gets the benefit of the doubt; one among others must
 * look like a trace. */
#include "model/formats/contents.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/base/shell.h"
#include "model/formats/sniff.h"
#include "model/io/unpack.h"

#define TRACES "a dstop capture, an Nsight Systems report or export, or a Chrome trace"

enum {
    LISTED_BYTES = 500
};

struct contents_search {
    struct contents *contents;
    const char *name;
    struct error unread; /* of the first file in a known format that dstop does not read */
    bool any, archived;
    struct file_head head;
};

static bool take(struct contents_search *search, const struct unpack_file *file)
{
    const struct file_head *head = &search->head;
    const char *name = file->name ? file->name : search->name;
    struct content content = {.archive = file->archive,
                              .number = file->number,
                              .reader = sniff_reader(head),
                              .database = head->database,
                              .plain = !file->name && !file->compressed};
    const struct reader *reader = content.reader;
    bool is_trace = reader ? !file->name || !reader->suspects || reader->suspects(head)
                           : sniff_is_report(head, name);
    search->any = true;
    search->archived = file->name;
    if (!is_trace && !(file->name && sniff_is_log(head))) {
        if (!search->unread.text[0])
            sniff_is_unread(head, name, &search->unread);
        return true;
    }
    struct contents *contents = search->contents;
    if ((!file->name || (content.name = strdup(file->name))) &&
        (is_trace ? ARRAY_PUSH(contents->traces, content) : ARRAY_PUSH(contents->logs, content)))
        return true;
    free(content.name);
    return false;
}

static bool explain(const struct contents_search *search, const struct unpack *unpack,
                    struct error *error)
{
    const char *name = search->name;
    if (unpack_state(unpack) != UNPACK_FINE)
        return unpack_refuse(unpack, name, error);
    if (!search->any)
        return error_set(error, "%s %s. Record or copy it again", name,
                         "is empty, or holds only empty files");
    if (search->unread.text[0] && search->archived)
        return error_set(error, "%s holds no trace that can be opened: %s", name,
                         search->unread.text);
    if (search->unread.text[0])
        return error_set(error, "%s", search->unread.text);
    return error_set(error, "%s %s " TRACES ". Make a capture with: dstop record", name,
                     search->archived ? "holds no file that is" : "is not");
}

static bool search_all(struct contents_search *search, struct unpack *unpack, struct error *error)
{
    const struct contents *contents = search->contents;
    for (const struct unpack_file *file; (file = unpack_next(unpack));) {
        sniff_head(&search->head, unpack_read(unpack, search->head.bytes, HEAD_BYTES));
        if (!take(search, file))
            return error_set(error, "out of memory");
        if (!file->name && file->compressed && contents->traces.count > 0)
            unpack_weigh(unpack);
        if (!file->name)
            break;
    }
    if (unpack_state(unpack) >= UNPACK_NO_MEMORY)
        return unpack_refuse(unpack, search->name, error);
    return contents->traces.count > 0 || explain(search, unpack, error);
}

bool contents_find(struct contents *contents, int fd, const char *name, struct progress progress,
                   struct error *error)
{
    *contents = (struct contents){0};
    struct contents_search search = {.contents = contents, .name = name};
    struct unpack *unpack = unpack_open(fd, progress);
    bool found = unpack ? search_all(&search, unpack, error) : error_set(error, "out of memory");
    unpack_close(unpack);
    return found;
}

void contents_release(struct contents *contents)
{
    for (size_t i = 0; i < contents->traces.count; i++)
        free(contents->traces.items[i].name);
    for (size_t i = 0; i < contents->logs.count; i++)
        free(contents->logs.items[i].name);
    free(contents->traces.items);
    free(contents->logs.items);
}

const struct content *contents_log(const struct contents *contents, const struct content *database)
{
    for (size_t i = 0; i < contents->logs.count; i++) {
        const char *name = contents->logs.items[i].name;
        size_t length = strlen(database->name);
        if (strncmp(name, database->name, length) == 0 && strcmp(name + length, "-wal") == 0)
            return &contents->logs.items[i];
    }
    return NULL;
}

bool contents_refuse(const struct contents *contents, const char *name, const char *path,
                     struct error *error)
{
    const struct content *first = contents->traces.items;
    size_t count = contents->traces.count, listed = 0, used = 0;
    char list[LISTED_BYTES + sizeof(struct shell_word) + 32];
    for (; listed < count && used < LISTED_BYTES; listed++)
        used += (size_t)sprintf(list + used, "%s%s", listed ? ", " : "",
                                shell_word(first[listed].name).text);
    if (listed < count)
        sprintf(list + used, " and %zu more", count - listed);
    if (!path || !first->archive)
        return error_set(error, "%s holds %zu traces: %s. Unpack it, and open one", name, count,
                         list);
    return error_set(error, "%s holds %zu traces: %s. Open one with: %s %s %s | dstop -", name,
                     count, list, strcmp(first->archive, "zip") == 0 ? "unzip -p" : "tar -xOf",
                     shell_path(path).text, shell_word(first->name).text);
}
