/* A character is taken to fill one column. */
#include "tui/report/prose.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "model/base/text.h"

enum {
    NARROWEST = 80,
    WIDEST = 110,
    TEXT_BYTES = 4096
};

int prose_line_columns(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < NARROWEST)
        return NARROWEST;
    return size.ws_col < WIDEST ? size.ws_col : WIDEST;
}

static int columns_of(const char *text, const char *end)
{
    int columns = 0;
    for (; text < end; columns++)
        text_decode(&text);
    return columns;
}

int prose_width(const char *text)
{
    char clean[TEXT_BYTES];
    text_clean(text, clean, sizeof clean);
    return columns_of(clean, clean + strlen(clean));
}

static __attribute__((format(printf, 2, 0))) void compose(char clean[TEXT_BYTES],
                                                          const char *format, va_list arguments)
{
    char raw[TEXT_BYTES];
    vsnprintf(raw, sizeof raw, format, arguments);
    text_clean(raw, clean, TEXT_BYTES);
}

void prose_paragraph(const char *lead, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    compose(text, format, arguments);
    va_end(arguments);
    int indent = (int)strlen(lead), used = indent, limit = prose_line_columns();
    fputs(lead, stdout);
    for (const char *word = text; *word;) {
        const char *letters = word + strspn(word, " "), *end = letters + strcspn(letters, " ");
        if (used > indent && used + columns_of(word, end) >= limit) {
            printf("\n%*s", indent, "");
            used = indent;
            word = letters;
        }
        fwrite(word, 1, (size_t)(end - word), stdout);
        used += columns_of(word, end);
        word = end;
    }
    putchar('\n');
}

void prose_cell(int width, const char *format, ...)
{
    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    compose(text, format, arguments);
    va_end(arguments);
    int spare = abs(width) - columns_of(text, text + strlen(text));
    if (spare >= 0 || width > 0) {
        spare = spare > 0 ? spare : 0;
        printf(" %*s%s%*s", width > 0 ? spare : 0, "", text, width > 0 ? 0 : spare, "");
        return;
    }
    const char *end = text;
    for (int kept = 0; kept < -width - 2; kept++)
        text_decode(&end);
    printf(" %.*s..", (int)(end - text), text);
}

void prose_rest(size_t count, size_t shown)
{
    if (count > shown)
        printf("  and %zu more, which --json has\n", count - shown);
}

struct units_text prose_time(int64_t time_ns)
{
    return time_ns < 0 ? (struct units_text){"-"} : units_time(time_ns);
}

struct units_text prose_percent(double share)
{
    struct units_text result = {"-"};
    if (share > 0 && share < 0.005)
        strcpy(result.text, "<1%");
    else if (share >= 0)
        snprintf(result.text, sizeof result.text, "%.0f%%", 100 * share);
    return result;
}

struct units_text prose_count(int64_t count)
{
    struct units_text result = {"-"};
    if (count >= 0)
        snprintf(result.text, sizeof result.text, "%lld", (long long)count);
    return result;
}
