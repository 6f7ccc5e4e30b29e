/* The last '>' divides the text, since a name may hold one and a time cannot. */
#include "model/analysis/stalls/condition.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "model/base/units.h"

#define EXAMPLES "such as --when 'gap>150ms' or --when 'infer>40ms'"
#define NOTE_ID "when"
#define NOTE_LEAD "this was recorded with --when "
/* A longer one could not be kept in memory with the frames before it. */
#define LONGEST_BOUND_NS (3600 * SECOND_NS)

/* Copies the text without the spaces around it. False if it does not fit. */
static bool copy_trimmed(char *buffer, size_t size, const char *from, const char *to)
{
    while (from < to && isspace((unsigned char)*from))
        from++;
    while (to > from && isspace((unsigned char)to[-1]))
        to--;
    return snprintf(buffer, size, "%.*s", (int)(to - from), from) < (int)size;
}

static bool parse_bound(const char *typed, char *plain, size_t size, int64_t *bound_ns,
                        struct error *error)
{
    size_t digits = strspn(typed, "0123456789.");
    if (digits > 0 && typed[digits] == '\0')
        return error_set(error, "--when needs a unit after %s: %sms or %ss", typed, typed, typed);
    if (!units_parse_time(typed, bound_ns))
        return error_set(error, "--when needs a time after '>', such as 150ms or 0.2s, not '%s'%s",
                         typed, units_comma_advice(typed));
    snprintf(plain, size, "%.*s%s", (int)digits, typed, units_time_symbol(typed + digits));
    return (*bound_ns > 0 && *bound_ns <= LONGEST_BOUND_NS) ||
           error_set(error, "--when needs a time above zero and up to 1h, not %s", typed);
}

static const char *last_of(const char *text, const char *word)
{
    const char *last = NULL;
    for (const char *at = text; (at = strstr(at, word)); at++)
        last = at;
    return last;
}

bool condition_parse(const char *text, struct condition *condition, struct error *error)
{
    const char *sign = strrchr(text, '>'), *wide = last_of(text, "≥"), *rest;
    if (wide && (!sign || wide > sign))
        rest = (sign = wide) + strlen("≥");
    else if (sign)
        rest = sign + 1 + (sign[1] == '=');
    else if (strpbrk(text, "<=:"))
        return error_set(error, "--when waits only for a time that is too long, " EXAMPLES);
    else
        return error_set(
            error,
            "--when '%s' has no '>' and no time. Without quotes the shell takes '>' "
            "for a redirection, and makes a file of what follows it. Quote it, " EXAMPLES,
            text);
    char typed[48], plain[56];
    *condition = (struct condition){.bound_ns = 0};
    if (!copy_trimmed(condition->name, sizeof condition->name, text, sign))
        return error_set(error, "the name in --when is too long");
    if (!condition->name[0])
        return error_set(error, "--when needs gap or a stage's name before '>', " EXAMPLES);
    if (!copy_trimmed(typed, sizeof typed, rest, strchr(rest, '\0')))
        return error_set(error, "--when takes one name and one time, " EXAMPLES);
    if (!parse_bound(typed, plain, sizeof plain, &condition->bound_ns, error))
        return false;
    snprintf(condition->text, sizeof condition->text, "%s>%s", condition->name, plain);
    if (strcasecmp(condition->name, "gap") == 0)
        condition->name[0] = '\0';
    return true;
}

void condition_note(struct trace *trace, const struct condition *condition)
{
    trace_add_note(trace, NOTE_INFO, NOTE_ID, NO_ID, NOTE_LEAD "%s", condition->text);
}

bool condition_of(const struct trace *trace, struct condition *condition)
{
    struct error error;
    for (size_t i = 0; i < trace->notes.count; i++) {
        const char *text = trace_text(trace, trace->notes.items[i].text);
        if (strcmp(trace_text(trace, trace->notes.items[i].id), NOTE_ID) == 0 &&
            strncmp(text, NOTE_LEAD, strlen(NOTE_LEAD)) == 0)
            return condition_parse(text + strlen(NOTE_LEAD), condition, &error);
    }
    return false;
}
