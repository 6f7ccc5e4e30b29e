/* A name that JSON cannot go on from ends where PyTorch's next field begins. */
#include "model/formats/chrome/json_repair.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "model/base/text.h"

enum {
    NAME_SEARCHED_BYTES = 1 << 14
};

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* strchr finds the NUL too, which is wanted: the text may have been cut anywhere. */
static bool could_close(const char *quote)
{
    const char *next = skip_blanks(quote + 1);
    return !*next ||
           (strchr(",}", *next) && strchr(*next == ',' ? "\"}" : ",]", *skip_blanks(next + 1)));
}

static const char *find_name_end(const char *at, const char *end)
{
    end = end - at > NAME_SEARCHED_BYTES ? at + NAME_SEARCHED_BYTES : end;
    for (; (at = memchr(at, '"', (size_t)(end - at))) && !text_starts_with(at, "\"ts\":"); at++)
        if (text_starts_with(at, "\", \"pid\": ") || text_starts_with(at, "\", \"ph\": "))
            return at;
    return NULL;
}

/* `at` follows a backslash. */
static bool is_escape(const char *at)
{
    for (size_t i = 1; *at == 'u' && i <= 4; i++)
        if (!isxdigit((unsigned char)at[i]))
            return false;
    return *at && strchr("\"\\/bfnrtu", *at);
}

const char *json_repair_find_end(const char *text, const char *end, bool is_name, bool *valid)
{
    const char *at = text;
    for (*valid = true; at < end && *at != '"'; at++)
        if (*at == '\\')
            *valid &= is_escape(++at);
        else if ((unsigned char)*at < ' ')
            *valid = false;
    if (at >= end)
        return NULL;
    const char *name_end = is_name && !could_close(at) ? find_name_end(text, end) : NULL;
    *valid &= !name_end;
    return name_end ? name_end : at;
}

size_t json_repair_escape(const char *text, const char *end, char *repaired)
{
    char *out = repaired;
    *out++ = '"';
    for (const char *at = text; at < end; at++)
        if (*at == '\\' || *at == '"' || (unsigned char)*at < ' ')
            out += snprintf(out, JSON_REPAIR_GROWTH + 1, "\\u%04x", *at ? (unsigned)*at : 0xFFFDU);
        else
            *out++ = *at;
    *out++ = '"';
    return (size_t)(out - repaired);
}
