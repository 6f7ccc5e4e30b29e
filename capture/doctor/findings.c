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

bool findings_untested(struct findings *findings, enum finding_level level, const char *topic,
                       const char *format, ...)
{
    char why[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    findings->untested += level == FINDING_WARNING;
    findings_add(findings, level, topic, "not tested: %s", why);
    return false;
}
