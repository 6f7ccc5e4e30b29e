/* Quickselect, with pivots that no order of the input can make bad. */
#include "model/base/quantile.h"

static void swap(int64_t *a, int64_t *b)
{
    int64_t kept = *a;
    *a = *b;
    *b = kept;
}

int64_t quantile_of(int64_t *values, size_t count, size_t percent)
{
    size_t rank = (count * percent + 99) / 100 - 1, low = 0, high = count;
    for (uint64_t dice = 1;; dice = dice * UINT64_C(6364136223846793005) + 1) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): low <= rank < high */
        int64_t pivot = values[low + (dice >> 33) % (high - low)];
        size_t less = low, more = high;
        for (size_t at = low; at < more;) {
            if (values[at] < pivot)
                swap(&values[at++], &values[less++]);
            else if (values[at] > pivot)
                swap(&values[at], &values[--more]);
            else
                at++;
        }
        if (rank >= less && rank < more)
            return pivot;
        low = rank < less ? low : more;
        high = rank < less ? less : high;
    }
}

int64_t quantile_spread(int64_t *values, size_t count)
{
    int64_t upper = quantile_of(values, count, 75);
    return upper - quantile_of(values, count, 25);
}
