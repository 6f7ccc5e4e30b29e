/* Exact decimals. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "model/base/array.h"
#include "model/formats/chrome/decimal.h"
#include "tests/support/unit.h"

static int64_t nanoseconds(const char *text)
{
    int64_t value;
    assert_true(decimal_parse(text, strlen(text), 3, &value));
    return value;
}

TEST(microseconds_become_exact_nanoseconds)
{
    assert_int_equal(nanoseconds("1712195495505543.141"), INT64_C(1712195495505543141));
    assert_int_equal(nanoseconds("1.712195495505543141E+15"), INT64_C(1712195495505543141));
    assert_int_equal(nanoseconds("9223372036854775.807"), INT64_MAX);
    assert_int_equal(nanoseconds("68"), 68000);
    assert_int_equal(nanoseconds("-2.5"), -2500);
    assert_int_equal(nanoseconds("0.0004999"), 0);
    assert_int_equal(nanoseconds("5e-4"), 1);
    assert_int_equal(nanoseconds("4.9279999999999999"), 4928);
    assert_int_equal(nanoseconds("9e-99999999999999999999"), 0);
    assert_int_equal(nanoseconds("0e99999"), 0);
}

TEST(what_is_no_number_or_does_not_fit_is_refused)
{
    static const char *const texts[] = {"",   "-",   "stream 7", "7 ",   ".5",
                                        "1e", "1e+", "1e1.5",    "1e16", "9223372036854775.8075"};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(decimal_parse(texts[i], strlen(texts[i]), 3, &value));
}

TEST(the_point_may_stand_anywhere)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        int64_t value = (int64_t)unit_random(&seed, INT32_MAX) * unit_random(&seed, INT32_MAX) + 10;
        char digits[24], text[48];
        int count = snprintf(digits, sizeof digits, "%" PRId64, value);
        int point = 1 + (int)unit_random(&seed, (uint32_t)count - 1);
        snprintf(text, sizeof text, "%.*s.%se%d", point, digits, digits + point, count - point - 3);
        assert_int_equal(nanoseconds(text), value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(microseconds_become_exact_nanoseconds),
        cmocka_unit_test(what_is_no_number_or_does_not_fit_is_refused),
        cmocka_unit_test(the_point_may_stand_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
