/* The quartiles of the gaps decide, so the stalls themselves move nothing. */
#include "model/analysis/stalls/rhythm.h"

#include "model/base/quantile.h"

/* A frame that is later by less is within what a scheduler does to any thread. */
#define LEAST_EXCESS_NS (25 * MS_NS)
/* Long gaps that come more often than this are the frames, and what is between them their parts. */
#define LEAST_SPACING_NS (250 * MS_NS)

enum {
    GAPS_SAMPLED = 1021,
    /* A stall costs a whole frame at least: its gap is this many times the usual. */
    BAR_TIMES = 2,
    /* And this many interquartile ranges over the median. Random arrivals that pass for steady, and
     * work that varies with its input, stay under that. */
    BAR_SPREADS = 8,
    /* A beat is tight if the middle half of its gaps spans a fifth of their median. A looser one
     * takes more gaps to tell from chance. */
    TIGHT_PARTS = 5,
    LOOSE_LEAST_GAPS = 24,
    /* A frame may have this many uneven steps. */
    MOST_STEPS = 4,
    /* What happens this often may be a habit: in one frame of so many, or for half of the time. */
    HABIT_LEAST = 4,
    HABIT_FRAMES = 8,
    MOST_FOLDS = 3,
    /* People set a bound at a few frames. Gaps far shorter than it are parts of a frame. */
    BOUND_FRAMES = 20
};

struct quartiles {
    size_t count;
    int64_t low_ns, median_ns, high_ns;
};

/* Of the time that `steps` gaps in a row take, where that is `least_ns` or more. */
static struct quartiles measure(const struct pulse *pulse, size_t steps, int64_t least_ns)
{
    int64_t gaps_ns[GAPS_SAMPLED];
    const struct pulse_beat *beats = pulse->beats.items;
    size_t count = 0, total = pulse->beats.count > steps ? pulse->beats.count - steps : 0;
    for (size_t n = 0; n < total && n < GAPS_SAMPLED; n++) {
        /* A prime stride visits every phase of a pattern, which an even spread might not. */
        size_t at = total <= GAPS_SAMPLED ? n : (size_t)(n * UINT64_C(2654435761) % total), k = 1;
        while (k <= steps && beats[at + k].follows)
            k++;
        if (k > steps && beats[at + steps].time_ns - beats[at].time_ns >= least_ns)
            gaps_ns[count++] = beats[at + steps].time_ns - beats[at].time_ns;
    }
    if (count == 0)
        return (struct quartiles){0};
    return (struct quartiles){total <= GAPS_SAMPLED ? count / steps : count,
                              quantile_of(gaps_ns, count, 25), quantile_of(gaps_ns, count, 50),
                              quantile_of(gaps_ns, count, 75)};
}

static bool is_tight(struct quartiles gaps)
{
    return gaps.count >= RHYTHM_LEAST_GAPS && gaps.median_ns > 0 &&
           gaps.high_ns - gaps.low_ns <= gaps.median_ns / TIGHT_PARTS;
}

static bool is_steady(struct quartiles gaps)
{
    return is_tight(gaps) || (gaps.count >= LOOSE_LEAST_GAPS && gaps.median_ns > 0 &&
                              gaps.median_ns - gaps.low_ns <= gaps.median_ns / 2 &&
                              gaps.high_ns - gaps.median_ns <= gaps.median_ns / 2);
}

/* After a stall, the frames that were queued come in a rush. The beat is that of the others. */
static struct quartiles measure_frames(const struct pulse *pulse)
{
    struct quartiles all = measure(pulse, 1, 0);
    if (is_tight(all))
        return all;
    struct quartiles unhurried = measure(pulse, 1, all.high_ns / 3 * 2);
    return is_tight(unhurried) && unhurried.count > all.count / 3 ? unhurried : all;
}

static int64_t bar_of(struct quartiles gaps)
{
    /* Bounded, since a damaged file can hold gaps of a century. */
    int64_t usual_ns = min_ns(gaps.median_ns, TIME_MAX / 16);
    int64_t spread_ns = min_ns(gaps.high_ns - gaps.low_ns, TIME_MAX / 16);
    return max_ns(usual_ns * BAR_TIMES, usual_ns + BAR_SPREADS * spread_ns);
}

/* Keeps each beat that ends a gap over the bar, or else every `steps`th. */
static void fold(struct pulse *pulse, int64_t bar_ns, size_t steps)
{
    struct pulse_beat *beats = pulse->beats.items;
    size_t kept = 0, since = 0;
    bool whole = false;
    for (size_t at = 0; at < pulse->beats.count; at++) {
        whole &= beats[at].follows;
        /* What it overwrites lies before the beat that the next gap starts from, or is that. */
        if (steps ? ++since < steps : rhythm_gap_ns(pulse, at) <= bar_ns)
            continue;
        beats[kept] = beats[at];
        beats[kept++].follows = whole;
        whole = true;
        since = 0;
    }
    pulse->beats.count = kept;
}

/* Whether gaps over the bar are a part of the rhythm. A row of them is one occasion. */
static bool is_habit(const struct pulse *pulse, int64_t bar_ns)
{
    size_t gaps = 0, occasions = 0, runs = 0;
    int64_t all_ns = 0, long_ns = 0, row_ns = 0, longest_ns = 0;
    for (size_t at = 0; at < pulse->beats.count; at++) {
        int64_t gap_ns = rhythm_gap_ns(pulse, at);
        runs += !pulse->beats.items[at].follows;
        gaps += pulse->beats.items[at].follows;
        all_ns += gap_ns;
        occasions += gap_ns > bar_ns && row_ns == 0;
        row_ns = gap_ns > bar_ns ? row_ns + gap_ns : 0;
        long_ns += gap_ns > bar_ns ? gap_ns : 0;
        longest_ns = max_ns(longest_ns, row_ns);
    }
    /* One hang may well take most of a recording. */
    bool most_time = long_ns - longest_ns > (all_ns - longest_ns) / 2;
    bool in_bursts = occasions > 1 && long_ns > all_ns / 2 &&
                     (all_ns - long_ns) / (int64_t)(occasions + 1) < LEAST_SPACING_NS;
    return in_bursts || (occasions >= HABIT_LEAST - 1 && most_time) ||
           (occasions >= HABIT_LEAST &&
            (occasions > gaps / HABIT_FRAMES || all_ns / (int64_t)occasions < LEAST_SPACING_NS)) ||
           (pulse->nested && runs > 2 && occasions >= runs - 1);
}

void rhythm_judge(struct pulse *pulse)
{
    pulse->usual_ns = pulse->bar_ns = 0;
    for (int folds = 0; folds <= MOST_FOLDS && pulse->beats.count > RHYTHM_LEAST_GAPS; folds++) {
        struct quartiles gaps = measure_frames(pulse);
        int64_t bar_ns = max_ns(bar_of(gaps), gaps.median_ns + LEAST_EXCESS_NS);
        bool habit = gaps.count > 0 && is_habit(pulse, bar_ns);
        if (!habit && is_steady(gaps)) {
            pulse->usual_ns = gaps.median_ns;
            pulse->bar_ns = bar_ns;
            return;
        }
        size_t steps = 2;
        while (!habit && steps <= MOST_STEPS && !is_tight(measure(pulse, steps, 0)))
            steps++;
        fold(pulse, habit ? bar_ns : bar_of(gaps), !habit && steps <= MOST_STEPS ? steps : 0);
    }
}

void rhythm_judge_by(struct pulse *pulse, int64_t bound_ns)
{
    /* A sink or a model need not be steady, if its gaps are frames and not the packets of one. */
    struct quartiles gaps =
        pulse->kind >= PULSE_MODEL ? measure_frames(pulse) : (struct quartiles){0};
    if (gaps.count >= RHYTHM_LEAST_GAPS && gaps.high_ns < bound_ns &&
        gaps.median_ns > bound_ns / BOUND_FRAMES)
        pulse->usual_ns = gaps.median_ns;
    else
        rhythm_judge(pulse);
    if (pulse->usual_ns > 0 && pulse->usual_ns < bound_ns)
        pulse->bar_ns = bound_ns;
}
