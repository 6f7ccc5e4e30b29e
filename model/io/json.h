/* Writes indented JSON to standard output. `key` is NULL inside an array and at the top. */
#ifndef DSTOP_MODEL_IO_JSON_H
#define DSTOP_MODEL_IO_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* Starts as all zeros. */
struct json {
    int depth;
    int flat_from; /* the depth from which all is on one line, or 0 */
    bool has_items;
};

/* `bracket` is '{' or '['. What json_open_flat opens takes one line. */
void json_open(struct json *json, const char *key, char bracket);
void json_open_flat(struct json *json, const char *key, char bracket);
/* `bracket` is '}' or ']'. */
void json_close(struct json *json, char bracket);

/* NULL is null. Nothing in the text can act on a terminal. */
void json_text(struct json *json, const char *key, const char *text);
void json_bool(struct json *json, const char *key, bool value);
void json_integer(struct json *json, const char *key, int64_t value);
/* For these two, a negative value was not measured, and is null. */
void json_measured(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);

#endif
