/* Single quotes, which mean the same in every shell. What a message may not show, such as a control
 * character or bad UTF-8, is spelt for printf. */
#include "model/base/shell.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "model/base/text.h"

static bool can_be_shown(const char *text)
{
    for (uint32_t character; (character = text_next(&text)) != 0;)
        if (character == TEXT_REPLACEMENT)
            return false;
    return true;
}

struct shell_word shell_word(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "/._-+,:@=";
    /* zsh takes =name for a command's path. */
    const char *quote = !*text || *text == '=' || text[strspn(text, plain)] ? "'" : "";
    bool spelt = !can_be_shown(text);
    struct shell_word word;
    const char *last = word.text + sizeof word.text - sizeof "\\000')\"";
    char *at = stpcpy(word.text, spelt ? "\"$(printf -- '" : quote);
    for (; *text && at < last; text++) {
        if (spelt && !strchr(plain, *text))
            at += snprintf(at, sizeof "\\000", "\\%03o", (unsigned char)*text);
        else
            at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, 1);
    }
    stpcpy(at, spelt ? "')\"" : quote);
    return word;
}

static struct shell_word path_word(const char *path, size_t length, const char *extension)
{
    struct shell_word whole;
    snprintf(whole.text, sizeof whole.text, "%s%.*s%s", path[0] == '-' ? "./" : "", (int)length,
             path, extension);
    return shell_word(whole.text);
}

struct shell_word shell_path(const char *path)
{
    return strcmp(path, "-") == 0 ? shell_word(path) : path_word(path, strlen(path), "");
}

struct shell_word shell_renamed(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return path_word(path, dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path),
                     extension);
}
