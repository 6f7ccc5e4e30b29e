/* A quote ends a string when JSON could go on as the text after it does. Once a name has proved to
 * hold a bare quote it may hold whole JSON, so it ends only where an event's next field begins. */
#include "model/formats/chrome/json_repair.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "model/base/array.h"

enum {
    NAME_SEARCHED_BYTES = 1 << 14
};

static const char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* The length of the escape at this backslash, or 0 if JSON has no such escape. */
static size_t escape_bytes(const char *at)
{
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? 2 : 0;
    for (size_t i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)at[i]))
            return 0;
    return 6;
}

/* strchr finds the NUL too, which is wanted: the text may have been cut anywhere. */
static bool could_close(const char *quote, enum json_repair_place place)
{
    const char *next = skip_blanks(quote + 1);
    if (place == JSON_REPAIR_KEY || *next == '\0')
        return true;
    const char *after = skip_blanks(next + 1);
    if (*next == ',')
        return strchr(place == JSON_REPAIR_ITEM ? "\"{[]-0123456789tfn" : "\"}", *after);
    return *next == (place == JSON_REPAIR_ITEM ? ']' : '}') && strchr(",]}", *after);
}

static bool closes_name(const char *quote)
{
    static const char *const fields[] = {"\"pid\"", "\"tid\"", "\"ts\"",  "\"dur\"",
                                         "\"ph\"",  "\"cat\"", "\"args\""};
    const char *next = skip_blanks(quote + 1);
    const char *after = *next ? skip_blanks(next + 1) : next;
    if (*next == '}')
        return *after == ',' && *skip_blanks(after + 1) == '{';
    for (size_t i = 0; *next == ',' && i < COUNT_OF(fields); i++)
        if (strncmp(after, fields[i], strlen(fields[i])) == 0)
            return *skip_blanks(after + strlen(fields[i])) == ':';
    return false;
}

static const char *find_name_end(const char *at, const char *end)
{
    if (end - at > NAME_SEARCHED_BYTES)
        end = at + NAME_SEARCHED_BYTES;
    while ((at = memchr(at, '"', (size_t)(end - at))) && !closes_name(at))
        at++;
    return at;
}

/* Whether a quote that seemed escaped was the closing one, after a bare backslash. It was if JSON
 * goes on from it, with nothing but punctuation before `next`, where reading on went wrong. */
static bool closed_before(const char *quote, const char *next, enum json_repair_place place)
{
    return quote && could_close(quote, place) && quote + 1 < next &&
           quote + 1 + strspn(quote + 1, " \t\r\n,{}[]") == next;
}

const char *json_repair_find_end(const char *text, const char *end, enum json_repair_place place,
                                 bool *valid)
{
    const char *escaped = NULL;
    *valid = true;
    for (const char *at = text; at < end; at++) {
        if ((unsigned char)*at > '"' && *at != '\\')
            continue;
        if (*at == '\\') {
            size_t length = escape_bytes(at);
            *valid &= length > 0;
            escaped = at[1] == '"' ? at + 1 : escaped;
            at += length ? length - 1 : 0;
        } else if (*at == '"') {
            if (could_close(at, place))
                return at;
            *valid = false;
            if (closed_before(escaped, at, place))
                return escaped;
            const char *name_end = place == JSON_REPAIR_NAME ? find_name_end(at, end) : NULL;
            if (name_end)
                return name_end;
            place = place == JSON_REPAIR_NAME ? JSON_REPAIR_MEMBER : place;
        } else if ((unsigned char)*at < ' ') {
            *valid = false;
        }
    }
    return !*valid && closed_before(escaped, end, place) ? escaped : NULL;
}

size_t json_repair_escape(const char *text, const char *end, char *repaired)
{
    /* Where one backslash is bare, all are: C:\new\work has no line break in it. */
    bool bare = false;
    for (const char *at = text; at < end && !bare; at++)
        if (*at == '\\')
            bare = escape_bytes(at) == 0 || ++at == end;
    char *out = repaired;
    *out++ = '"';
    for (const char *at = text; at < end; at++) {
        if (*at == '\\' && !bare)
            out = mempcpy(out, at++, 2);
        else if (*at == '\\' || *at == '"' || (unsigned char)*at < ' ')
            out += snprintf(out, JSON_REPAIR_GROWTH + 1, "\\u%04x", *at ? (unsigned)*at : 0xFFFDU);
        else
            *out++ = *at;
    }
    *out++ = '"';
    return (size_t)(out - repaired);
}
