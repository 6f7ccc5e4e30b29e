/* Works out where the point falls first, then takes the digits before it. */
#include "model/formats/chrome/decimal.h"

enum {
    MAX_EXPONENT = 10000
};

static const char *skip_digits(const char *at, const char *end)
{
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return at;
}

static bool parse_exponent(const char *at, const char *end, long *exponent)
{
    *exponent = 0;
    if (at == end)
        return true;
    if ((*at != 'e' && *at != 'E') || ++at == end)
        return false;
    bool negative = *at == '-';
    at += negative || *at == '+';
    if (at == end || skip_digits(at, end) != end)
        return false;
    for (; at < end && *exponent < MAX_EXPONENT; at++)
        *exponent = *exponent * 10 + (*at - '0');
    *exponent = negative ? -*exponent : *exponent;
    return true;
}

bool decimal_parse(const char *text, size_t count, int scale, int64_t *value)
{
    const char *end = text + count, *at = text + (count > 0 && *text == '-');
    const char *point = skip_digits(at, end);
    const char *last = point < end && *point == '.' ? skip_digits(point + 1, end) : point;
    long exponent;
    if (point == at || !parse_exponent(last, end, &exponent))
        return false;
    long places = (point - at) + exponent + scale;
    int64_t whole = 0;
    for (; places >= 0 && (at < last || whole != 0); places--) {
        at += at == point && at < last;
        int digit = at < last ? *at++ - '0' : 0;
        if (places == 0 ? __builtin_add_overflow(whole, digit >= 5, &whole)
                        : __builtin_mul_overflow(whole, 10, &whole) ||
                              __builtin_add_overflow(whole, digit, &whole))
            return false;
    }
    *value = *text == '-' ? -whole : whole;
    return true;
}
