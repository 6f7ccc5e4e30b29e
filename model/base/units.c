/* Parses and formats times and sizes. The decimal mark is a point in every locale. */
#include "model/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "model/base/array.h"

static const struct {
    const char *suffix;
    int64_t unit_ns;
} suffixes[] = {
    {"", SECOND_NS}, {"s", SECOND_NS}, {"ms", MS_NS},         {"us", US_NS},
    {"µs", US_NS},   {"ns", 1},        {"m", 60 * SECOND_NS}, {"h", 3600 * SECOND_NS},
};

bool units_parse_time(const char *text, int64_t *time_ns)
{
    size_t whole = strspn(text, "0123456789");
    const char *fraction = text + whole + (text[whole] == '.');
    size_t decimals = strspn(fraction, "0123456789");
    for (size_t i = 0; whole + decimals > 0 && i < COUNT_OF(suffixes); i++) {
        if (strcmp(fraction + decimals, suffixes[i].suffix) != 0)
            continue;
        int64_t unit_ns = suffixes[i].unit_ns, total_ns = 0;
        for (size_t at = 0; at < whole; at++) {
            if (total_ns > -TIME_MIN / 16)
                return false;
            total_ns = total_ns * 10 + (text[at] - '0') * unit_ns;
        }
        for (size_t at = 0; at < decimals; at++)
            total_ns += (fraction[at] - '0') * (unit_ns /= 10);
        *time_ns = total_ns;
        return true;
    }
    return false;
}

static struct units_text scaled(double value, double step, const char *const units[4])
{
    struct units_text result;
    const char *sign = value < 0 ? "-" : "";
    size_t unit = 0;
    for (value = fabs(value); unit < 3 && value >= 999.5; unit++)
        value /= step;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    int64_t scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    int64_t digits = llround(value * (double)scale);
    if (decimals == 0)
        snprintf(result.text, sizeof result.text, "%s%" PRId64 " %s", sign, digits, units[unit]);
    else
        snprintf(result.text, sizeof result.text, "%s%d.%0*d %s", sign, (int)(digits / scale),
                 decimals, (int)(digits % scale), units[unit]);
    return result;
}

struct units_text units_time(int64_t time_ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    return scaled((double)time_ns, 1000, units);
}

struct units_text units_seconds(int64_t time_ns, int64_t precision_ns)
{
    struct units_text result;
    char fraction[12];
    int decimals = 0;
    for (int64_t unit_ns = SECOND_NS; unit_ns > max_ns(precision_ns, 1); unit_ns /= 10)
        decimals++;
    snprintf(fraction, sizeof fraction, ".%09d", (int)(imaxabs(time_ns) % SECOND_NS));
    snprintf(result.text, sizeof result.text, "%s%" PRId64 "%.*s s", time_ns < 0 ? "-" : "",
             (int64_t)imaxabs(time_ns) / SECOND_NS, decimals ? decimals + 1 : 0, fraction);
    return result;
}

struct units_text units_bytes(uint64_t size_bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    return scaled((double)size_bytes, 1024, units);
}

struct units_text units_decimal(int64_t number, int places)
{
    char reversed[24];
    int count = 0, used = number < 0;
    for (uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number; left || count <= places;
         left /= 10)
        reversed[count++] = (char)('0' + left % 10);
    struct units_text result = {"-"};
    while (count > 0) {
        if (count == places)
            result.text[used++] = '.';
        result.text[used++] = reversed[--count];
    }
    return result;
}

struct units_text units_ratio(int32_t dividend, int32_t divisor)
{
    struct units_text result;
    snprintf(result.text, sizeof result.text, "%.10g", (double)dividend / divisor);
    return result;
}
