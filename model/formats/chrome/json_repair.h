/* PyTorch writes an event's name as it was given, with any quotes and line breaks in it, and on
 * Windows leaves the backslashes of paths bare. All text given here is followed by a NUL. */
#ifndef DSTOP_MODEL_FORMATS_CHROME_JSON_REPAIR_H
#define DSTOP_MODEL_FORMATS_CHROME_JSON_REPAIR_H

#include <stdbool.h>
#include <stddef.h>

enum {
    JSON_REPAIR_GROWTH = 6 /* the most bytes that one can become */
};

/* `text` follows the opening quote. Gives the closing one, or NULL if none lies before `end`. */
const char *json_repair_find_end(const char *text, const char *end, bool is_name, bool *valid);
/* Writes the string as it stands, with its quotes, as valid JSON. Gives how many bytes that took.
 */
size_t json_repair_escape(const char *text, const char *end, char *repaired);

#endif
