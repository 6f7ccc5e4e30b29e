/* The one JSON writer. `key` is NULL inside an array and at the top. Nothing that it writes can act
 * on a terminal. */
#ifndef DSTOP_MODEL_IO_JSON_H
#define DSTOP_MODEL_IO_JSON_H

#include <stdbool.h>
#include <stdint.h>

#include "model/io/sink.h"

enum json_style {
    JSON_INDENTED, /* a byte that is not UTF-8 becomes U+FFFD */
    JSON_COMPACT,  /* such a byte becomes a question mark, so that offsets into a text still hold */
};

struct json;

/* Borrows the sink. NULL when memory runs out. */
struct json *json_open(struct sink *sink, enum json_style style);
void json_close(struct json *json);

/* `bracket` is '{' or '['. Each item gets a line, but what json_begin_flat begins takes one. */
void json_begin(struct json *json, const char *key, char bracket);
void json_begin_flat(struct json *json, const char *key, char bracket);
/* `bracket` is '}' or ']'. */
void json_end(struct json *json, char bracket);

/* NULL is null. */
void json_text(struct json *json, const char *key, const char *text);
void json_bool(struct json *json, const char *key, bool value);
void json_integer(struct json *json, const char *key, int64_t value);
/* A number that the caller has written out. */
void json_number(struct json *json, const char *key, const char *digits);
/* For these two, a negative value was not measured, and is null. */
void json_measured(struct json *json, const char *key, int64_t value);
void json_real(struct json *json, const char *key, double value);

#endif
