/* Finds the end of a JSON string in which quotes, backslashes or control characters may have been
 * left unescaped, and escapes them. All text given here is followed by a NUL. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_JSON_REPAIR_H
#define DSTOP_MODEL_FORMATS_CHROME_JSON_REPAIR_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MEND_GROWTH = 6 /* the most bytes that one can become */
};

enum mend_place {
    MEND_KEY,
    MEND_MEMBER, /* a value in an object */
    MEND_NAME,   /* the value of an event's name */
    MEND_ITEM,   /* a value in an array */
};

/* `text` follows the opening quote. Gives the closing one, or NULL if none lies before `end`. */
const char *mend_find_end(const char *text, const char *end, enum mend_place place, bool *valid);
/* Writes the string, with its quotes, as valid JSON. Returns how many bytes that took. */
size_t mend_escape(const char *text, const char *end, char *mended);

#endif
