/* One pass over the works, which mostly repeat the strand of their stream's previous one. */
#include "model/analysis/models/strands.h"

#include <stdlib.h>

void strands_add_sum(struct strand_sum *total, const struct strand_sum *part)
{
    total->busy_ns += part->busy_ns;
    total->kernels += part->kernels;
    total->waits += part->waits;
    total->host_copies += part->host_copies;
    total->variety = total->variety > part->variety ? total->variety : part->variety;
    total->present = span_hull(total->present, part->present);
}

static uint32_t strand_of(struct strands *strands, struct intern *keys, const struct work *work)
{
    const struct work *previous = workload_previous(strands->load, work);
    if (previous && previous->path == work->path && previous->line == work->line &&
        previous->thread == work->thread &&
        strands->all.items[previous->model].chosen == work->model)
        return previous->model;
    uint32_t key[] = {work->path, work->line, work->stream, work->thread, work->model};
    uint32_t id = intern_add(keys, key, sizeof key);
    struct strand strand = {.process = strands->load->trace->streams.items[work->stream].process,
                            .path = work->path,
                            .line = work->line,
                            .stream = work->stream,
                            .thread = work->thread,
                            .chosen = work->model,
                            .sum.present = SPAN_NONE,
                            .group = NO_ID};
    return id != strands->all.count || ARRAY_PUSH(strands->all, strand) ? id : NO_ID;
}

static void count_variety(struct strand *strand, uint32_t label)
{
    if (strand->sum.variety == NETWORK_KERNELS)
        return;
    for (uint32_t i = 0; i < strand->sum.variety; i++)
        if (strand->labels[i] == label)
            return;
    strand->labels[strand->sum.variety++] = label;
}

static void count_work(struct strands *strands, const struct work *work)
{
    const struct workload *load = strands->load;
    uint16_t direction = work->computes ? 0 : trace_label(load->trace, work->label)->direction;
    struct strand_sum *sum = &strands->all.items[work->model].sum;
    if (work->computes) {
        sum->busy_ns += spans_within_ns(load->judged, (struct span){work->start_ns, work->end_ns});
        sum->kernels++;
        count_variety(&strands->all.items[work->model], work->label);
        sum->present = span_hull(sum->present, (struct span){work_launched_ns(work), work->end_ns});
    }
    sum->host_copies += direction == COPY_HOST_TO_DEVICE || direction == COPY_DEVICE_TO_HOST;
    const struct work *previous = workload_previous(load, work);
    if (previous && previous->model != work->model && workload_waited(load, previous, work))
        strands->all.items[previous->model].sum.waits++;
}

static bool number_seats(struct strands *strands, enum seat seat)
{
    struct intern *keys = intern_open();
    bool ok = keys != NULL;
    for (size_t i = 0; ok && i < strands->all.count; i++) {
        struct strand *strand = &strands->all.items[i];
        const uint32_t key[SEATS][2] = {[SEAT_STREAM_THREAD] = {strand->stream, strand->thread},
                                        [SEAT_LINE_THREAD] = {strand->line, strand->thread},
                                        [SEAT_LINE] = {strand->line, 0},
                                        [SEAT_THREAD] = {strand->process, strand->thread}};
        ok = (strand->seats[seat] = intern_add(keys, key[seat], sizeof key[seat])) != NO_ID;
    }
    intern_close(keys);
    return ok;
}

bool strands_open(struct strands *strands, struct workload *load)
{
    *strands = (struct strands){.load = load};
    struct intern *keys = intern_open();
    bool ok = keys && ARRAY_RESERVE(strands->all, 1);
    for (size_t i = 0; ok && i < load->works.count; i++) {
        struct work *work = &load->works.items[i];
        if ((ok = (work->model = strand_of(strands, keys, work)) != NO_ID))
            count_work(strands, work);
    }
    intern_close(keys);
    for (enum seat seat = 0; ok && seat < SEATS; seat++)
        ok = number_seats(strands, seat);
    return ok &&
           (strands->uses = calloc(strands->all.count * SEATS + 1, sizeof *strands->uses)) != NULL;
}

void strands_close(struct strands *strands)
{
    free(strands->all.items);
    free(strands->groups.items);
    free(strands->uses);
}

/* Work with no recorded launch follows its stream; other work follows its thread's use of it. */
bool strands_adopt(struct strands *strands)
{
    static const enum seat seats[] = {SEAT_LINE_THREAD, SEAT_LINE};
    enum {
        UNOWNED = 0,
        CONTESTED = 1,
        FIRST_GROUP = 2
    };
    struct strand *first = strands->all.items, *end = first + strands->all.count;
    for (size_t i = 0; i < COUNT_OF(seats); i++) {
        uint32_t *owners = calloc(strands->all.count + 1, sizeof *owners);
        if (!owners)
            return false;
        for (struct strand *strand = first; strand < end; strand++) {
            uint32_t *owner = &owners[strand->seats[seats[i]]], own = strand->group + FIRST_GROUP;
            if (strand->group != NO_ID && strand->sum.kernels > 0)
                *owner = *owner == UNOWNED || *owner == own ? own : CONTESTED;
        }
        for (struct strand *strand = first; strand < end; strand++)
            if (strand->group == NO_ID && !strand->starts_up &&
                owners[strand->seats[seats[i]]] >= FIRST_GROUP)
                strand->group = owners[strand->seats[seats[i]]] - FIRST_GROUP;
        free(owners);
    }
    return true;
}
