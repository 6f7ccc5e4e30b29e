/* Times are gathered in clusters, and the fullest is believed. Another is believed too unless it is
 * far away and either outside the file's own session or, with no session, nearly empty. */
#include "model/formats/import/strays.h"

/* A nearer time joins a cluster. */
#define NEAR_NS (10 * SECOND_NS)
/* With no session to go by, a shorter silence may be a pause of the program. */
#define FAR_NS (3600 * SECOND_NS)

enum {
    /* So may one that is not this many times as long as the rest. */
    FAR_LENGTHS = 100,
    /* Nearly empty: so many times, or one in so many. */
    FEW_TIMES = 6,
    FEW_ONE_IN = 100
};

static int64_t distance_ns(struct span a, struct span b)
{
    return max_ns(0, max_ns(a.from_ns - b.to_ns, b.from_ns - a.to_ns));
}

static void absorb(struct time_cluster *cluster, struct time_cluster other)
{
    cluster->span = span_hull(cluster->span, other.span);
    cluster->count += other.count;
}

void strays_add(struct strays *strays, int64_t time_ns)
{
    struct time_cluster *clusters = strays->clusters, point = {{time_ns, time_ns}, 1};
    size_t nearest = strays->latest;
    for (size_t i = 0;
         i < strays->count && distance_ns(clusters[nearest].span, point.span) > NEAR_NS; i++)
        if (distance_ns(clusters[i].span, point.span) <
            distance_ns(clusters[nearest].span, point.span))
            nearest = i;
    if (strays->count == 0 || (distance_ns(clusters[nearest].span, point.span) > NEAR_NS &&
                               strays->count < STRAYS_CLUSTERS))
        clusters[nearest = strays->count++] = point;
    else
        absorb(&clusters[nearest], point);
    strays->latest = nearest;
}

static bool is_in_session(const struct strays *strays, struct span span)
{
    return span_length_ns(strays->session) > 0 && distance_ns(strays->session, span) <= NEAR_NS;
}

struct span strays_believed(const struct strays *strays)
{
    struct time_cluster kept = {0};
    uint64_t total = 0, taken = 0; /* bits of clusters */
    for (size_t i = 0; i < strays->count; i++) {
        total += strays->clusters[i].count;
        if (strays->clusters[i].count > kept.count) {
            kept = strays->clusters[i];
            taken = UINT64_C(1) << i;
        }
    }
    bool by_session = is_in_session(strays, kept.span);
    for (uint64_t before = 0; before != taken;) {
        before = taken;
        for (size_t i = 0; i < strays->count; i++) {
            struct time_cluster other = strays->clusters[i];
            int64_t gap_ns = distance_ns(kept.span, other.span);
            bool believed =
                by_session ? gap_ns <= NEAR_NS || is_in_session(strays, other.span)
                           : gap_ns < FAR_NS || gap_ns / FAR_LENGTHS < span_length_ns(kept.span);
            if (believed && !(taken >> i & 1)) {
                absorb(&kept, other);
                taken |= UINT64_C(1) << i;
            }
        }
    }
    uint64_t astray = total - kept.count;
    bool few = astray < kept.count && (astray <= FEW_TIMES || astray <= total / FEW_ONE_IN);
    return astray > 0 && (by_session || few) ? kept.span : SPAN_ALL;
}
