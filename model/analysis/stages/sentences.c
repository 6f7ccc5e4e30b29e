/* The text lies in the bottleneck itself, so that one can be copied. */
#include "model/analysis/stages/sentences.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct bottleneck sentences_blank(uint32_t process)
{
    return (struct bottleneck){.stage = NO_ID, .process = process, .thread = NO_ID};
}

void sentences_say(struct bottleneck *bottleneck, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(bottleneck->sentence, sizeof bottleneck->sentence, format, arguments);
    va_end(arguments);
}

void sentences_show(struct bottleneck *bottleneck, const char *format, ...)
{
    char *text = bottleneck->evidence;
    size_t size = sizeof bottleneck->evidence, used = strlen(text);
    if (used > 0 && used + 1 < size)
        text[used++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

struct units_text sentences_rate(double rate_hz)
{
    struct units_text text;
    snprintf(text.text, sizeof text.text, rate_hz < 100 ? "%.1f/s" : "%.0f/s", rate_hz);
    return text;
}
