/* Nothing is looked for until the process uses CUDA. A Python thread gets no stack until dstop has
 * given the layout, since its native one would pass for another site. */
#include "capture/agent/sites/call_sites.h"

#include "capture/agent/sites/interpreter.h"

static struct wire_control *control; /* NULL unless the window wants sites */
static struct python_layout layout;
static atomic_bool looked, has_layout;
static _Atomic uint32_t generation;

uint64_t call_sites_take(struct site_taker *taker, struct writer *writer)
{
    if (!looked || atomic_load_explicit(&writer->held, memory_order_relaxed))
        return 0;
    uint64_t site = 0;
    const void *state = interpreter_enter();
    if (state) {
        bool is_python = !has_layout ||
                         own_python_site(&taker->python, writer, &layout, state, generation, &site);
        interpreter_leave();
        if (is_python)
            return site;
    }
    return own_native_site(&taker->native, writer);
}

static void begin(struct wire_control *claimed, uint32_t sources)
{
    control = sources & WIRE_SOURCE_SITES ? claimed : NULL;
    looked = has_layout = false;
    generation = 0;
}

static void step(void)
{
    if (!control || control->status.cupti < WIRE_CUPTI_WANTED || !interpreter_find())
        return;
    control->status.flags |= WIRE_FLAG_SITES | (interpreter_found() ? WIRE_FLAG_PYTHON : 0);
    generation = control->sites.generation;
    if (!has_layout && control->request.has_python) {
        layout = control->request.python;
        has_layout = true;
    }
    looked = true;
}

static void after_fork(void)
{
    begin(NULL, 0);
    interpreter_after_fork();
}

const struct agent_source call_sites_source = {
    .gives = WIRE_SOURCE_SITES, .begin = begin, .step = step, .after_fork = after_fork};
