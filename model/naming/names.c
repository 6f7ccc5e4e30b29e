/* Finds the counter in a name. Only a number that stands alone can be one: "resnet50" and "1.5" are
 * left whole. One after a counting word wins; otherwise the last one does. */
#include "model/naming/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/trace/numbers.h"

enum {
    MAX_NAME_BYTES = 4096,
    MAX_DIGITS = 9
};

static const char *const counting_words[] = {
    "frame", "batch", "num",  "step",  "iter", "iteration", "seq",
    "epoch", "count", "tick", "op_id", "pts",  "request",   "sequence",
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c >= 0x80;
}

static bool is_joiner(char c)
{
    return c != '\0' && strchr(" =#:_-", c);
}

static bool follows_counting_word(const char *name, size_t at)
{
    while (at > 0 && is_joiner(name[at - 1]))
        at--;
    for (size_t i = 0; i < COUNT_OF(counting_words); i++) {
        size_t length = strlen(counting_words[i]);
        if (at >= length && strncasecmp(name + at - length, counting_words[i], length) == 0 &&
            (at == length || !islower((unsigned char)name[at - length - 1]) ||
             isupper((unsigned char)name[at - length])))
            return true;
    }
    return false;
}

struct number {
    size_t at, digits;
};

static struct number find_number(const char *name)
{
    struct number found = {0};
    for (size_t at = 0; name[at]; at++) {
        if (!is_digit(name[at]))
            continue;
        size_t start = at;
        while (is_digit(name[at + 1]))
            at++;
        bool counted = follows_counting_word(name, start);
        bool alone = start == 0 || (!is_word(name[start - 1]) && name[start - 1] != '.');
        if (!(alone || counted) || is_word(name[at + 1]) || name[at + 1] == '.')
            continue;
        /* Padding and surplus digits stay in the name, so that it can be put together again. */
        if (at + 1 - start > MAX_DIGITS)
            start = at + 1 - MAX_DIGITS;
        while (start < at && name[start] == '0')
            start++;
        found = (struct number){start, at + 1 - start};
        if (counted)
            break;
    }
    return found;
}

uint32_t names_set(struct trace *trace, struct label *label, const char *name)
{
    size_t length = strlen(name);
    struct number number = length < MAX_NAME_BYTES ? find_number(name) : (struct number){0};
    label->flags &= (uint16_t)~LABEL_NUMBERED;
    label->number_at = (uint16_t)number.at;
    if (number.digits == 0) {
        label->name = trace_add_text(trace, name);
        return 0;
    }
    char rest[MAX_NAME_BYTES];
    size_t end = number.at + number.digits;
    memcpy(rest, name, number.at);
    memcpy(rest + number.at, name + end, length - end + 1);
    label->name = trace_add_text(trace, rest);
    label->flags |= LABEL_NUMBERED;
    return (uint32_t)strtoul(name + number.at, NULL, 10);
}

const char *names_whole(const struct trace *trace, struct slice slice, char *buffer, size_t size)
{
    const struct label *label = trace_label(trace, slice.label);
    const char *name = trace_text(trace, label->name);
    if (!(label->flags & LABEL_NUMBERED))
        return name;
    size_t at = strnlen(name, label->number_at);
    snprintf(buffer, size, "%.*s%u%s", (int)at, name, slice.arg, name + at);
    return buffer;
}

/* Where the number began, with the digits that stayed in the name. */
static size_t number_start(const char *name, const struct label *label)
{
    size_t at = strnlen(name, label->number_at);
    while (at > 0 && is_digit(name[at - 1]))
        at--;
    return at;
}

static bool has_identity(const struct trace *trace, uint32_t id)
{
    const struct label *label = trace_label(trace, id);
    if (!(label->flags & LABEL_NUMBERED) || !numbers_are_identities(trace->numbers, id))
        return false;
    const char *name = trace_text(trace, label->name);
    return !follows_counting_word(name, number_start(name, label));
}

const char *names_stem(const struct trace *trace, struct slice slice, char *buffer, size_t size)
{
    const struct label *label = trace_label(trace, slice.label);
    if (!(label->flags & LABEL_NUMBERED) || has_identity(trace, slice.label))
        return names_whole(trace, slice, buffer, size);
    const char *name = trace_text(trace, label->name);
    const char *after = name + strnlen(name, label->number_at);
    size_t kept = number_start(name, label);
    while (kept > 0 && is_joiner(name[kept - 1]))
        kept--;
    while (kept == 0 && is_joiner(*after))
        after++;
    snprintf(buffer, size, "%.*s%s", (int)kept, name, kept || *after ? after : "N");
    return buffer;
}

uint64_t names_stem_key(const struct trace *trace, struct slice slice)
{
    return (uint64_t)slice.label << 32 | (has_identity(trace, slice.label) ? slice.arg : 0);
}
