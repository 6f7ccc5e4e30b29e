/* A beat shows in one of three ways: the rests shrink as frames run long, the wakings do not drift,
 * or their rate is one that a camera or a timer has. */
#include "model/analysis/graph/beat.h"

#include <math.h>
#include <stdlib.h>

#include "model/base/array.h"
#include "model/base/quantile.h"

/* 29.97 frames a second is 30, and a camera's crystal is not the host's. */
#define CAMERA_TOLERANCE 0.002
/* A period that is known less well than this is near some round figure by chance. */
#define LOOSEST_TOLERANCE 0.005

enum {
    FEWEST_RESTS = 3,
    FEWEST_FOR_SPREADS = 8,
    MOST_RESTS = 256,
    /* Over so many frames a fixed sleep drifts four times as far as in one. */
    DRIFT_FRAMES = 16,
    MOST_SKIPPED = 3, /* a model may take only every third frame */
};

int64_t beat_spread_ns(int64_t *values, size_t count)
{
    int64_t middle = quantile_of(values, count, 50);
    for (size_t i = 0; i < count; i++)
        values[i] = llabs(values[i] - middle);
    return quantile_of(values, count, 50);
}

static size_t list_periods(const struct span *rests, size_t count, size_t frames, int64_t *values)
{
    for (size_t i = frames; i < count; i++)
        values[i - frames] = rests[i].to_ns - rests[i - frames].to_ns;
    return count - frames;
}

static bool is_round(double period_ns, double doubt_ns, bool seen)
{
    static const double cameras_hz[] = {24, 25, 30, 50, 60, 90, 100, 120};
    double tolerance = fmin(CAMERA_TOLERANCE + doubt_ns / period_ns, LOOSEST_TOLERANCE);
    for (size_t i = 0; i < COUNT_OF(cameras_hz); i++)
        for (int every = 1; every <= MOST_SKIPPED; every++)
            if (fabs(period_ns * cameras_hz[i] / every / SECOND_NS - 1) <= tolerance)
                return true;
    return seen && fabs(remainder(period_ns, MS_NS)) <= fmin(doubt_ns, MS_NS / 40);
}

bool beat_is_kept(const struct span *rests, size_t count, enum beat_sign sign)
{
    bool seen = sign == SIGN_SLEEPS;
    int64_t values[MOST_RESTS];
    if (count < FEWEST_RESTS)
        return false;
    rests += count > MOST_RESTS ? (count - MOST_RESTS) / 2 : 0;
    count = count > MOST_RESTS ? MOST_RESTS : count;
    size_t periods = list_periods(rests, count, 1, values);
    int64_t usual_ns = quantile_of(values, periods, 50);
    int64_t jitter_ns = beat_spread_ns(values, periods);
    for (size_t i = 0; i < count; i++)
        values[i] = span_length_ns(rests[i]);
    int64_t rest_ns = quantile_of(values, count, 50);
    /* A program that hardly rests sets its own rate, whatever its source does. */
    if (usual_ns <= 0 || rest_ns * 50 < usual_ns || jitter_ns * 2 > rest_ns)
        return false;
    if (count >= FEWEST_FOR_SPREADS && beat_spread_ns(values, count) > 3 * (jitter_ns + US_NS))
        return true;
    if (sign == SIGN_NONE)
        return false;
    if (seen && count >= 4 * DRIFT_FRAMES &&
        beat_spread_ns(values, list_periods(rests, count, DRIFT_FRAMES, values)) * 2 <=
            jitter_ns * 3)
        return true;
    double whole_ns = (double)(rests[count - 1].to_ns - rests[0].to_ns);
    double beats = fmax(1, round(whole_ns / (double)usual_ns));
    return is_round(whole_ns / beats, (double)(5 * jitter_ns + 10 * US_NS) / beats, seen);
}
