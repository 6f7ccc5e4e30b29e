/* Counts a finding and passes it on. */
#include "capture/doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>

bool findings_add(struct findings *findings, enum finding_level level, const char *topic,
                  const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    findings->counts[level]++;
    findings->show(level, topic, text);
    return level != FINDING_FAILURE;
}
