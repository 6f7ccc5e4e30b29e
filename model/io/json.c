/* YAJL writes the JSON. On its way to the sink this adds the line breaks, since YAJL's own would
 * give every number a line, and escapes the characters beyond ASCII that a terminal would obey. */
#include "model/io/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "model/base/text.h"
#include "model/base/units.h"

struct json {
    yajl_gen generator;
    struct sink *sink;
    enum json_style style;
    int depth;
    int flat_from; /* the depth from which all is on one line, or 0 */
    bool has_items;
    bool line_due; /* before the next token, and after its comma */
    bool in_token, beyond_ascii;
};

/* YAJL cuts a text only at ASCII characters, so a piece ends with a whole one. */
static __attribute__((noinline)) void put_escaped(const struct json *json, const char *text,
                                                  const char *end)
{
    while (text < end) {
        const char *at = text, *again = text;
        uint32_t character = text_decode(&text);
        char escape[16];
        if (character == TEXT_REPLACEMENT && text - at == 1)
            escape[text_encode(json->style == JSON_COMPACT ? '?' : character, escape)] = '\0';
        else if (text_next(&again) == character)
            escape[text_encode(character, escape)] = '\0';
        else if (character > 0xFFFF)
            snprintf(escape, sizeof escape, "\\u%04x\\u%04x", 0xD7C0 + (character >> 10),
                     0xDC00 + (character & 0x3FF));
        else
            snprintf(escape, sizeof escape, "\\u%04x", character);
        sink_text(json->sink, escape);
    }
}

static void put_line(struct json *json)
{
    sink_bytes(json->sink, "\n", 1);
    for (int i = 0; json->style == JSON_INDENTED && i < json->depth; i++)
        sink_bytes(json->sink, "  ", 2);
    json->line_due = false;
}

/* A comma or colon comes as a piece of its own, before the first of a token. */
static __attribute__((noinline)) void put_first(struct json *json, const char *piece, size_t count)
{
    json->in_token = piece[0] != ',' && piece[0] != ':';
    if (json->line_due && json->in_token)
        put_line(json);
    sink_bytes(json->sink, piece, count);
    if (!json->in_token && !json->line_due && json->style == JSON_INDENTED)
        sink_bytes(json->sink, " ", 1);
}

static void put(void *context, const char *piece, size_t count)
{
    struct json *json = context;
    if (!json->in_token)
        put_first(json, piece, count);
    else if (json->beyond_ascii)
        put_escaped(json, piece, piece + count);
    else
        sink_bytes(json->sink, piece, count);
}

struct json *json_open(struct sink *sink, enum json_style style)
{
    struct json *json = calloc(1, sizeof *json);
    if (!json || !(json->generator = yajl_gen_alloc(NULL))) {
        free(json);
        return NULL;
    }
    json->sink = sink;
    json->style = style;
    yajl_gen_config(json->generator, yajl_gen_print_callback, put, json);
    return json;
}

void json_close(struct json *json)
{
    if (json)
        yajl_gen_free(json->generator);
    free(json);
}

static void put_text(struct json *json, const char *text)
{
    size_t length = 0;
    for (; text[length]; length++)
        json->beyond_ascii |= (unsigned char)text[length] > '~';
    yajl_gen_string(json->generator, (const unsigned char *)text, length);
    json->beyond_ascii = false;
}

static void begin_item(struct json *json, const char *key)
{
    json->line_due = json->depth > 0 && !json->flat_from;
    json->has_items = true;
    json->in_token = false;
    if (key)
        put_text(json, key);
    json->in_token = false;
}

void json_begin(struct json *json, const char *key, char bracket)
{
    begin_item(json, key);
    (bracket == '{' ? yajl_gen_map_open : yajl_gen_array_open)(json->generator);
    json->depth++;
    json->has_items = false;
}

void json_begin_flat(struct json *json, const char *key, char bracket)
{
    json_begin(json, key, bracket);
    json->flat_from = json->flat_from ? json->flat_from : json->depth;
}

void json_end(struct json *json, char bracket)
{
    json->line_due = json->has_items && !json->flat_from;
    json->in_token = false;
    if (json->flat_from == json->depth--)
        json->flat_from = 0;
    (bracket == '}' ? yajl_gen_map_close : yajl_gen_array_close)(json->generator);
    json->has_items = true;
    if (json->depth == 0)
        put_line(json);
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin_item(json, key);
    if (text)
        put_text(json, text);
    else
        yajl_gen_null(json->generator);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_item(json, key);
    yajl_gen_bool(json->generator, value);
}

void json_number(struct json *json, const char *key, const char *digits)
{
    begin_item(json, key);
    yajl_gen_number(json->generator, digits, strlen(digits));
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    json_number(json, key, units_decimal(value, 0).text);
}

void json_measured(struct json *json, const char *key, int64_t value)
{
    if (value < 0)
        json_text(json, key, NULL);
    else
        json_integer(json, key, value);
}

void json_real(struct json *json, const char *key, double value)
{
    char digits[320];
    snprintf(digits, sizeof digits, value < 1e6 ? "%.6g" : "%.0f", value);
    if (!isfinite(value) || value < 0)
        json_text(json, key, NULL);
    else
        json_number(json, key, digits);
}
