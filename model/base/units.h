/* Times, sizes and rates as people type and read them. A typed unit may be in any case, with or
 * without a space before it. */
#ifndef DSTOP_MODEL_BASE_UNITS_H
#define DSTOP_MODEL_BASE_UNITS_H

#include "model/base/span.h"

/* Returned by value, so that several can stand in one printf: units_time(t).text */
struct units_text {
    char text[32];
};

/* 5, 5s, 2.5s, 500ms, 20us, 1 sec, 2m; a bare number is seconds. Exact, and never negative. */
bool units_parse_time(const char *text, int64_t *time_ns);
/* "ms" for "MSEC"; NULL for what is no unit of time. */
const char *units_time_symbol(const char *unit);
/* 512M, 1.5G, 2 GB, 64Mi, all in powers of 1024; a bare number is MiB. */
bool units_parse_bytes(const char *text, uint64_t *size_bytes);
/* 30, 29.97fps, 30 Hz, 30/s, 1kHz. */
bool units_parse_rate(const char *text, double *rate_hz);
/* What to add to the refusal of a number, if it has a comma; else "". */
const char *units_comma_advice(const char *text);
/* Three figures: "228 µs", "8.90 ms". */
struct units_text units_time(int64_t time_ns);
/* A point in time: "1.204 s", with the digits that `precision_ns` needs. */
struct units_text units_seconds(int64_t time_ns, int64_t precision_ns);
/* Three figures: "512 B", "1.50 MiB". */
struct units_text units_bytes(uint64_t size_bytes);
/* Exactly, with the last `places` digits after a point: 1500 with 3 is "1.500". Faster than printf,
 * for exports. */
struct units_text units_decimal(int64_t number, int places);
/* A meter's reading, to ten digits. */
struct units_text units_ratio(int32_t dividend, int32_t divisor);

#endif
