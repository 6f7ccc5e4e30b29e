/* Few launches have a stack, but pieces with the same kernels pool theirs. Between the last launch
 * that was seen in one network and the first in the next, the seam is where the host pauses most.
 *
 * A network is a call of a forward(). In a piece with none, it is a line of Python that launches a
 * whole network by itself, as an engine's enqueue does.
 */
#include "model/analysis/models/seams.h"

#include <stdlib.h>

#include "model/analysis/work/callsites.h"

/* What all pieces of one form show of the launch at one position. */
struct pooled_launch {
    uint32_t stack;
    bool is_seam;     /* or the first position of a form that has seams */
    bool is_one_call; /* of a seam: an engine follows */
    int64_t pause_ns;
};

struct piece_form {
    size_t first; /* in `positions` */
    uint32_t example, count;
};

struct stitching {
    const struct submission *launches;
    struct intern *signs;
    ARRAY(struct piece_form) forms; /* by sign */
    ARRAY(struct pooled_launch) positions;
    uint32_t *form_of; /* by piece, plus one */
};

/* The launches of one call of a network, as far as they were seen. */
struct network_run {
    uint32_t network, first, last;
};

static bool add_piece(struct stitching *stitching, const struct piece *piece, uint32_t index)
{
    const struct submission *launches = stitching->launches + piece->first;
    uint64_t length = piece->end - piece->first, sign[] = {length, 0};
    for (size_t at = 0; at < length; at++)
        sign[1] = launches_mix(sign[1]) + launches[at].sign;
    uint32_t id = intern_add(stitching->signs, sign, sizeof sign);
    if (id >= stitching->forms.count) {
        size_t first = stitching->positions.count;
        if (id == NO_ID || !ARRAY_PUSH(stitching->forms, (struct piece_form){first, index, 0}) ||
            !ARRAY_RESERVE(stitching->positions, first + length))
            return false;
        while (stitching->positions.count < first + length)
            stitching->positions.items[stitching->positions.count++] = (struct pooled_launch){0};
    }
    struct pooled_launch *positions = &stitching->positions.items[stitching->forms.items[id].first];
    for (size_t at = 0; at < length; at++) {
        positions[at].stack = launches[at].stack ? launches[at].stack : positions[at].stack;
        positions[at].pause_ns += at ? launches[at].call.from_ns - launches[at - 1].call.to_ns : 0;
    }
    stitching->forms.items[id].count++;
    stitching->form_of[index] = id + 1;
    return true;
}

static bool is_same_call(const struct trace *trace, uint32_t a, uint32_t b)
{
    return sites_same_function(trace, a, b) &&
           trace_frame(trace, a)->caller == trace_frame(trace, b)->caller;
}

static bool has_forward(const struct trace *trace, const struct pooled_launch *positions,
                        uint32_t length)
{
    for (uint32_t at = 0; at < length; at++)
        if (callsites_network(trace, positions[at].stack))
            return true;
    return false;
}

/* A loop on one line repeats all its kernels. An engine has a stem or a head. */
static bool is_engine(const struct trace *trace, const struct submission *launches,
                      struct network_run run)
{
    if (!run.network || trace_frame(trace, run.network)->module)
        return false;
    for (uint32_t at = run.first; at <= run.last; at++) {
        uint32_t twin = run.first;
        while (twin <= run.last && (twin == at || launches[twin].sign != launches[at].sign))
            twin++;
        if (twin > run.last && launches[at].kernels > 0)
            return true;
    }
    return false;
}

/* Leaves out the modules that are too short for a network. Gives 0 for more than a loop has. */
static size_t list_runs(const struct trace *trace, const struct pooled_launch *positions,
                        const struct submission *launches, uint32_t length, bool by_line,
                        struct network_run runs[MOST_CALLS + 1])
{
    size_t count = 0;
    struct network_run run = {0};
    for (uint32_t at = 0; at <= length && count <= MOST_CALLS; at++) {
        uint32_t stack = at < length ? positions[at].stack : 0;
        uint32_t network = by_line ? stack : callsites_network(trace, stack);
        if (by_line ? network && network == run.network
                    : is_same_call(trace, network, run.network)) {
            run.last = at;
        } else if (network || at == length) {
            if (run.last - run.first + 1 >= NETWORK_KERNELS &&
                (!by_line || is_engine(trace, launches, run)))
                runs[count++] = run;
            run = (struct network_run){network, at, at};
        }
    }
    return count <= MOST_CALLS ? count : 0;
}

/* Each seam takes the stack of the network that follows it. */
static bool mark_seams(const struct trace *trace, struct pooled_launch *positions,
                       const struct submission *launches, uint32_t length)
{
    struct network_run runs[MOST_CALLS + 1];
    bool by_line = !has_forward(trace, positions, length);
    size_t count = list_runs(trace, positions, launches, length, by_line, runs);
    for (size_t i = 0; count > 1 && i < count; i++) {
        uint32_t seam = i ? runs[i].first : 0;
        for (uint32_t at = seam; i > 0 && at > runs[i - 1].last; at--)
            seam = positions[at].pause_ns > positions[seam].pause_ns ? at : seam;
        positions[seam].is_seam = true;
        positions[seam].is_one_call = by_line;
        positions[seam].stack = positions[runs[i].first].stack;
    }
    return count > 1;
}

static bool cut_piece(const struct stitching *stitching, const struct piece *whole, uint32_t form,
                      struct pieces *cut)
{
    const struct pooled_launch *position =
        form ? &stitching->positions.items[stitching->forms.items[form - 1].first] : NULL;
    if (!position || !position->is_seam)
        return ARRAY_PUSH(*cut, *whole);
    for (uint32_t at = whole->first; at < whole->end; at++, position++) {
        if (position->is_seam &&
            !ARRAY_PUSH(*cut, (struct piece){.first = at,
                                             .stack = position->stack,
                                             .is_one_call = position->is_one_call}))
            return false;
        struct piece *piece = &cut->items[cut->count - 1];
        piece->end = at + 1;
        piece->weight += stitching->launches[at].kernels;
        piece->busy_ns += stitching->launches[at].busy_ns;
    }
    return true;
}

bool seams_cut(struct pieces *pieces, const struct trace *trace, const struct launches *launches)
{
    struct stitching stitching = {.launches = launches->items,
                                  .signs = intern_open(),
                                  .form_of = calloc(pieces->count + 1, sizeof(uint32_t))};
    struct pieces cut = {0};
    bool ok = stitching.signs && stitching.form_of, has_seams = false;
    for (uint32_t i = 0; ok && i < pieces->count; i++) {
        const struct piece *piece = &pieces->items[i];
        if (!piece->is_cut && !piece->is_one_call && piece->weight >= 2 * NETWORK_KERNELS)
            ok = add_piece(&stitching, piece, i);
    }
    for (size_t i = 0; ok && i < stitching.forms.count; i++) {
        const struct piece_form *form = &stitching.forms.items[i];
        const struct piece *example = &pieces->items[form->example];
        has_seams |= form->count > 1 &&
                     mark_seams(trace, &stitching.positions.items[form->first],
                                launches->items + example->first, example->end - example->first);
    }
    for (size_t i = 0; ok && has_seams && i < pieces->count; i++)
        ok = cut_piece(&stitching, &pieces->items[i], stitching.form_of[i], &cut);
    free(ok && has_seams ? pieces->items : cut.items);
    *pieces = ok && has_seams ? cut : *pieces;
    intern_close(stitching.signs);
    free(stitching.forms.items);
    free(stitching.positions.items);
    free(stitching.form_of);
    return ok;
}
