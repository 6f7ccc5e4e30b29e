/* Every value goes through `begin`, which writes what must come before it. */
#include "model/io/json.h"

#include <math.h>
#include <stdio.h>

#include "model/base/text.h"

static void begin(struct json *json, const char *key)
{
    if (json->has_items)
        fputs(json->flat_from ? ", " : ",", stdout);
    if (json->depth > 0 && !json->flat_from)
        printf("\n%*s", 2 * json->depth, "");
    if (key)
        printf("\"%s\": ", key);
    json->has_items = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin(json, key);
    putchar(bracket);
    json->depth++;
    json->has_items = false;
}

void json_open_flat(struct json *json, const char *key, char bracket)
{
    json_open(json, key, bracket);
    json->flat_from = json->flat_from ? json->flat_from : json->depth;
}

void json_close(struct json *json, char bracket)
{
    if (json->has_items && !json->flat_from)
        printf("\n%*s", 2 * (json->depth - 1), "");
    if (json->flat_from == json->depth)
        json->flat_from = 0;
    putchar(bracket);
    json->has_items = true;
    if (--json->depth == 0)
        putchar('\n');
}

static void put_character(uint32_t character, bool safe)
{
    char bytes[4];
    if (character == '"' || character == '\\')
        printf("\\%c", (char)character);
    else if (safe)
        fwrite(bytes, 1, text_encode(character, bytes), stdout);
    else
        printf("\\u%04x", character <= 0xFFFF ? character : TEXT_REPLACEMENT);
}

void json_text(struct json *json, const char *key, const char *text)
{
    begin(json, key);
    if (!text) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    while (*text) {
        const char *same = text;
        uint32_t character = text_decode(&text);
        put_character(character, text_next(&same) == character);
    }
    putchar('"');
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin(json, key);
    fputs(value ? "true" : "false", stdout);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    begin(json, key);
    printf("%lld", (long long)value);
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
    if (!isfinite(value) || value < 0) {
        json_text(json, key, NULL);
        return;
    }
    begin(json, key);
    printf(value < 1e6 ? "%.6g" : "%.0f", value);
}
