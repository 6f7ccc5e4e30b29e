/* Parses and formats times, sizes and rates. The decimal mark is a point in every locale. */
#include "model/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

/* A list of these ends with a scale of 0. "" is the unit of a bare number. */
struct typed_unit {
    int64_t scale;
    const char *names[10]; /* its symbol first */
};

static const struct typed_unit times[] = {
    {1, {"ns", "nsec", "nanosecond", "nanoseconds"}},
    {US_NS, {"us", "µs", "μs", "usec", "µsec", "microsecond", "microseconds"}},
    {MS_NS, {"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"}},
    {SECOND_NS, {"s", "", "sec", "secs", "second", "seconds"}},
    {60 * SECOND_NS, {"m", "min", "mins", "minute", "minutes"}},
    {3600 * SECOND_NS, {"h", "hr", "hrs", "hour", "hours"}},
    {0}};

static const struct typed_unit sizes[] = {{1, {"B", "bytes"}},
                                          {INT64_C(1) << 10, {"K", "KB", "Ki", "KiB"}},
                                          {INT64_C(1) << 20, {"M", "", "MB", "Mi", "MiB"}},
                                          {INT64_C(1) << 30, {"G", "GB", "Gi", "GiB"}},
                                          {INT64_C(1) << 40, {"T", "TB", "Ti", "TiB"}},
                                          {0}};

/* In billionths of a hertz. */
static const struct typed_unit rates[] = {
    {SECOND_NS, {"Hz", "", "fps", "/s", "/sec", "f/s", "frames/s"}},
    {1000 * SECOND_NS, {"kHz"}},
    {0}};

static const struct typed_unit *find_unit(const struct typed_unit *unit, const char *text)
{
    text += strspn(text, BLANKS);
    for (; unit->scale; unit++) {
        for (const char *const *name = unit->names; *name; name++) {
            size_t length = strlen(*name);
            if (strncasecmp(text, *name, length) == 0 &&
                !text[length + strspn(text + length, BLANKS)])
                return unit;
        }
    }
    return NULL;
}

static bool parse_amount(const struct typed_unit *units, const char *text, int64_t *amount)
{
    text += strspn(text, BLANKS);
    size_t whole = strspn(text, DIGITS);
    const char *fraction = text + whole + (text[whole] == '.');
    size_t decimals = strspn(fraction, DIGITS);
    const struct typed_unit *unit = find_unit(units, fraction + decimals);
    if (!unit || whole + decimals == 0)
        return false;
    int64_t total = 0, part = 0;
    for (size_t at = 0; at < whole; at++) {
        if (total > -TIME_MIN / 16)
            return false;
        total = total * 10 + (text[at] - '0') * unit->scale;
    }
    while (decimals > 0)
        part = (part + (fraction[--decimals] - '0') * unit->scale) / 10;
    *amount = total + part;
    return true;
}

bool units_parse_time(const char *text, int64_t *time_ns)
{
    return parse_amount(times, text, time_ns);
}

const char *units_time_symbol(const char *unit)
{
    const struct typed_unit *found = find_unit(times, unit);
    return found ? found->names[0] : NULL;
}

bool units_parse_bytes(const char *text, uint64_t *size_bytes)
{
    int64_t amount;
    if (!parse_amount(sizes, text, &amount))
        return false;
    *size_bytes = (uint64_t)amount;
    return true;
}

bool units_parse_rate(const char *text, double *rate_hz)
{
    int64_t amount;
    if (!parse_amount(rates, text, &amount))
        return false;
    *rate_hz = (double)amount / 1e9;
    return true;
}

const char *units_comma_advice(const char *text)
{
    const char *comma = strrchr(text, ',');
    return comma && comma > text && strspn(comma - 1, DIGITS) && strspn(comma + 1, DIGITS)
               ? ". A comma could mark decimals or thousands: write 1.5 or 1500"
               : "";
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
