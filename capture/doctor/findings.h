/* Where the doctor's checks put what they find, one line at a time, as they go. */
#ifndef DSTOP_CAPTURE_DOCTOR_FINDINGS_H
#define DSTOP_CAPTURE_DOCTOR_FINDINGS_H

#include <stdbool.h>

enum finding_level {
    FINDING_OK,
    FINDING_NOTE,    /* worth knowing; nothing is wrong */
    FINDING_WARNING, /* some recordings or lanes will not work */
    FINDING_FAILURE, /* what was asked about will not work */
    FINDING_LEVELS
};

struct findings {
    /* The text holds the fix, and is not yet sanitised. */
    void (*show)(enum finding_level level, const char *topic, const char *text);
    unsigned counts[FINDING_LEVELS];
    unsigned untested; /* checks that could not be run, though this machine should allow them */
};

/* Returns false for a failure, so that a check can `return findings_add(...)`. */
bool findings_add(struct findings *findings, enum finding_level level, const char *topic,
                  const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Says that a check could not be run, and why. Always false. */
bool findings_untested(struct findings *findings, enum finding_level level, const char *topic,
                       const char *format, ...) __attribute__((format(printf, 4, 5)));

#endif
