/* Demangling is libiberty's. Shortening reads only the text outside all brackets. */
#include "model/naming/symbol.h"

#include <libiberty/demangle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint32_t symbol_add_kernel(struct trace *trace, const char *name)
{
    char *plain = strncmp(name, "_Z", 2) == 0 ? cplus_demangle_v3(name, DMGL_PARAMS) : NULL;
    uint32_t id = trace_add_text(trace, plain ? plain : name);
    free(plain);
    return id;
}

static bool is_call_suffix(const char *suffix)
{
    return strcmp(suffix, "ptsz") == 0 || strcmp(suffix, "ptds") == 0 ||
           (suffix[0] == 'v' && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")]);
}

uint32_t symbol_add_call(struct trace *trace, const char *name)
{
    char plain[256];
    snprintf(plain, sizeof plain, "%s", name);
    for (char *last; (last = strrchr(plain, '_')) && is_call_suffix(last + 1);)
        *last = '\0';
    return trace_add_text(trace, plain);
}

/* CUTLASS calls each of its kernels Kernel<NAME> or Kernel2<NAME>. Gives NAME, or else `word`. */
static const char *unwrap(const char *word, size_t *length)
{
    if (strncmp(word, "Kernel<", 7) != 0 && strncmp(word, "Kernel2<", 8) != 0)
        return word;
    const char *inner = strchr(word, '<') + 1;
    size_t inner_length = strcspn(inner, "<>,: ");
    if (inner[inner_length] != '>' || strncmp(inner, "cutlass", 7) != 0)
        return word;
    *length = inner_length;
    return inner;
}

const char *symbol_short(const char *name, char *buffer, size_t size)
{
    /* The last word outside brackets, up to the argument list, is the function's own name. */
    const char *word = name;
    size_t length = 0, depth = 0;
    bool in_word = false;
    for (const char *at = name; *at; at++) {
        if (*at == '(' && depth == 0 && length > 0 && at[-1] != ' ' && at[-1] != ':')
            break;
        if (strchr("<([{", *at)) {
            depth++;
            in_word = false;
        } else if (strchr(">)]}", *at)) {
            depth -= depth > 0;
        } else if (depth == 0 && (*at == ' ' || *at == ':')) {
            in_word = false;
        } else if (depth == 0) {
            word = in_word ? word : at;
            length = (size_t)(at - word) + 1;
            in_word = true;
        }
    }
    word = unwrap(word, &length);
    if (length == 0 || !strpbrk(name, "<(:"))
        snprintf(buffer, size, "%s", name);
    else
        snprintf(buffer, size, "%.*s", (int)length, word);
    return buffer;
}
