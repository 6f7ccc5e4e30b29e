/* Finds the end of a JSON string in which quotes, backslashes or control characters may have been
 * left unescaped, and escapes them. All text given here is followed by a NUL. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_JSON_REPAIR_H
#define DSTOP_MODEL_FORMATS_CHROME_JSON_REPAIR_H

#include <stdbool.h>
#include <stddef.h>

enum {
    JSON_REPAIR_GROWTH = 6 /* the most bytes that one can become */
};

enum json_repair_place {
    JSON_REPAIR_KEY,
    JSON_REPAIR_MEMBER, /* a value in an object */
    JSON_REPAIR_NAME,   /* the value of an event's name */
    JSON_REPAIR_ITEM,   /* a value in an array */
};

/* `text` follows the opening quote. Gives the closing one, or NULL if none lies before `end`. */
const char *json_repair_find_end(const char *text, const char *end, enum json_repair_place place,
                                 bool *valid);
/* Writes the string, with its quotes, as valid JSON. Returns how many bytes that took. */
size_t json_repair_escape(const char *text, const char *end, char *repaired);

#endif
