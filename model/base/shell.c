/* Single quotes, which mean the same in every shell. */
#include "model/base/shell.h"

#include <string.h>

static struct shell_word quoted(const char *text, const char *end, const char *extension)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "/._-+,:@=";
    const char *quote = !*text || text[strspn(text, plain)] ? "'" : "";
    struct shell_word word;
    const char *last = word.text + sizeof word.text - strlen(extension) - sizeof "'\\'''";
    char *at = stpcpy(word.text, quote);
    for (; text < end && at < last; text++)
        at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, 1);
    stpcpy(stpcpy(at, extension), quote);
    return word;
}

struct shell_word shell_word(const char *text)
{
    return quoted(text, strchr(text, '\0'), "");
}

struct shell_word shell_renamed(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return quoted(path, dot && !strchr(dot, '/') ? dot : strchr(path, '\0'), extension);
}
