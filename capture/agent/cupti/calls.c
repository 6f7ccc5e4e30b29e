/* CUPTI's activity kinds for calls and waits intercept every CUDA call, also those that are
 * filtered out, and PyTorch makes a dozen for each launch. A callback costs only the calls that
 * have one. */
#include "capture/agent/cupti/calls.h"

#include <errno.h>
#include <stdlib.h>

#include "capture/agent/core/writer.h"
#include "capture/agent/sites/call_sites.h"
#include "capture/agent/sites/site_choice.h"
#include "model/naming/cuda_calls.h"

enum {
    CALLS = 2 * ABI_MAX_CALLBACK_ID,
    FIRST_SLOT = WIRE_TEXT_SLOTS - CALLS,
    ABSENT = -1
};

/* Where the stream and the event stand among the arguments, in the driver and the runtime alike. */
static const struct wait {
    const char *word;
    enum wire_sync_kind kind;
    int stream, event;
} waits[] = {
    {"StreamSynchronize", WIRE_SYNC_STREAM, 0, ABSENT},
    {"EventSynchronize", WIRE_SYNC_EVENT, ABSENT, 0},
    {"StreamWaitEvent", WIRE_SYNC_WAIT, 0, 1},
    {"EventRecord", WIRE_SYNC_RECORD, 1, 0},
    {"CtxSynchronize", WIRE_SYNC_CONTEXT, ABSENT, ABSENT},
    {"DeviceSynchronize", WIRE_SYNC_CONTEXT, ABSENT, ABSENT},
};

/* Where a kernel's stream is. A call that is not here is taken to keep to the same stream. */
static const struct launch_form {
    const char *start;
    bool in_config; /* which the first argument points to */
    size_t stream_offset;
} launch_forms[] = {
    {"cuLaunchKernelEx", true, ABI_CONFIG_STREAM},
    {"cuLaunchKernel", false, ABI_LAUNCH_STREAM},
};

struct known_call {
    const char *name; /* NULL for one that is not recorded */
    const struct wait *wait;
    const struct launch_form *form;
    enum call_role role;
    bool per_thread_stream;
    bool loads; /* the driver does this inside a first launch, and under that launch's id */
};

struct open_call {
    const struct known_call *known;
    uint32_t correlation;
    int64_t start_ns;
    uint64_t site;
};

/* A thread announces names for itself, since nothing orders its records with another's. */
struct caller {
    struct thread_state *state;
    struct writer *writer;
    uint32_t epoch;
    int32_t tid;
    struct open_call runtime, driver;
    struct site_choice choice;
    uint8_t announced[CALLS / 8];
    struct site_taker taker;
};

static const struct abi_functions *api;
static struct known_call known_calls[CALLS];
static atomic_bool listening;

static size_t index_of(uint32_t domain, uint32_t id)
{
    return id + (domain == ABI_DOMAIN_DRIVER ? ABI_MAX_CALLBACK_ID : 0U);
}

static bool is_wanted(uint32_t domain, const char *name)
{
    /* The driver's own launch follows, and one callback is cheaper than two. */
    return cuda_calls_kind(name) != CALL_IGNORED &&
           !(domain == ABI_DOMAIN_RUNTIME && strstr(name, "LaunchKernel"));
}

bool calls_learn(uint32_t domain, uint32_t id, const char *name)
{
    struct known_call *known = &known_calls[index_of(domain, id)];
    if (known->name || !is_wanted(domain, name))
        return known->name;
    const char *verb = name + strlen(domain == ABI_DOMAIN_DRIVER ? "cu" : "cuda");
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++)
        if (strncmp(verb, waits[i].word, strlen(waits[i].word)) == 0)
            known->wait = &waits[i];
    for (size_t i = 0; i < sizeof launch_forms / sizeof *launch_forms && !known->form; i++)
        if (strncmp(name, launch_forms[i].start, strlen(launch_forms[i].start)) == 0)
            known->form = &launch_forms[i];
    known->role = site_choice_role(name);
    known->per_thread_stream = strstr(name, "_ptsz");
    known->loads = strstr(name, "Load");
    known->name = name;
    return true;
}

void calls_begin(const struct abi_functions *cupti)
{
    api = cupti;
    listening = true;
}

void calls_end(void)
{
    listening = false;
}

/* NULL when memory has run out. */
static struct caller *own_caller(void)
{
    struct thread_state *state = threads_own();
    struct caller *own = state ? state->caller : NULL;
    if (!state || (own && own->epoch == writer_epoch() && own->tid == state->tid))
        return own;
    int saved = errno;
    own = state->caller = own ? own : malloc(sizeof *own);
    errno = saved;
    if (!own)
        return NULL;
    memset(own, 0, sizeof *own);
    own->state = state;
    own->writer = &state->gpu;
    own->epoch = writer_epoch();
    own->tid = state->tid;
    /* Ranges may have ended unseen since the last window. */
    state->depth = 0;
    return own;
}

static void write_wait(struct caller *caller, const struct open_call *open,
                       const struct abi_callback_data *call)
{
    const struct wait *wait = open->known->wait;
    void *const *arguments = call->arguments;
    struct wire_sync facts = {.kind = wait->kind};
    if (wait->event != ABSENT)
        facts.event = (uint32_t)((uintptr_t)arguments[wait->event] >> 3);
    if (wait->stream != ABSENT) {
        void *stream = arguments[wait->stream];
        uint8_t per_thread = open->known->per_thread_stream;
        /* The stream can belong to another context than the current one. */
        if (api->get_stream_id(call->context, stream, per_thread, &facts.stream) == 0)
            api->get_context_id(call->context, &facts.context);
        else if (api->get_stream_id(NULL, stream, per_thread, &facts.stream) != 0)
            return;
    }
    struct wire_sync *record = writer_begin(caller->writer, WIRE_SYNC, sizeof *record);
    if (!record)
        return;
    facts.head = (struct wire_head){WIRE_SYNC, sizeof facts, open->correlation, open->start_ns};
    *record = facts;
    writer_end(caller->writer);
}

static void write_call(struct caller *caller, const struct open_call *open, int64_t end_ns)
{
    uint32_t index = (uint32_t)(open->known - known_calls);
    uint8_t bit = (uint8_t)(1U << index % 8);
    if (!(caller->announced[index / 8] & bit) &&
        !writer_text(caller->writer, WIRE_CALL_NAME, FIRST_SLOT + index, open->known->name))
        return;
    caller->announced[index / 8] |= bit;
    uint16_t size_bytes = open->site ? sizeof(struct wire_sited_call) : sizeof(struct wire_call);
    struct wire_call *record = writer_begin(caller->writer, WIRE_CALL, size_bytes);
    if (!record)
        return;
    uint32_t correlation = open->known->loads ? 0 : open->correlation;
    *record = (struct wire_call){{WIRE_CALL, size_bytes, correlation, open->start_ns},
                                 end_ns,
                                 caller->tid,
                                 FIRST_SLOT + index};
    if (open->site)
        ((struct wire_sited_call *)record)->site = open->site;
    writer_end(caller->writer);
}

static uintptr_t stream_of(const struct launch_form *form, const char *arguments)
{
    if (form->in_config)
        arguments = *(const char *const *)arguments;
    return arguments ? *(const uintptr_t *)(arguments + form->stream_offset) : 0;
}

static bool wants_site(struct caller *caller, const struct open_call *open, const void *arguments)
{
    const struct known_call *known = open->known;
    if (known->role != ROLE_KERNEL)
        return site_choice_other(&caller->choice, known->role);
    /* Two are an outermost range, or an engine's and its first layer's inside the user's. */
    bool in_new_range = caller->state->new_ranges >= 2;
    caller->state->new_ranges = 0;
    return site_choice_kernel(
        &caller->choice, open->start_ns,
        known->form ? stream_of(known->form, arguments) : caller->choice.stream, in_new_range);
}

static void note(struct caller *caller, uint32_t domain, const struct known_call *known,
                 const struct abi_callback_data *call)
{
    struct open_call *open = domain == ABI_DOMAIN_DRIVER ? &caller->driver : &caller->runtime;
    if (call->site != ABI_API_EXIT) {
        /* A call inside a recorded call has its id, and only the outer one is kept. */
        bool inner = (caller->runtime.known && caller->runtime.correlation == call->correlation) ||
                     (open->known && open->correlation == call->correlation);
        if (inner)
            return;
        writer_prefetch(caller->writer);
        *open = (struct open_call){known, call->correlation, timing_now_ns(), 0};
        if (!gate_on(WIRE_SOURCE_SITES) || !wants_site(caller, open, call->arguments))
            return;
        uint64_t site = call_sites_take(&caller->taker, caller->writer);
        open->site = site ? site : WIRE_SITE_KEY;
        /* Or a call that had a new stack to send would seem to have waited. */
        open->start_ns = timing_now_ns();
    } else if (open->known == known && open->correlation == call->correlation) {
        write_call(caller, open, timing_now_ns());
        /* The handles of a call that failed may be anything. */
        if (known->wait && *call->result == 0) {
            int saved = errno;
            write_wait(caller, open, call);
            errno = saved;
        }
        open->known = NULL;
    }
}

void calls_note(uint32_t domain, uint32_t id, const struct abi_callback_data *call)
{
    if (!listening || id >= ABI_MAX_CALLBACK_ID || !known_calls[index_of(domain, id)].name)
        return;
    struct caller *caller = own_caller();
    if (caller)
        note(caller, domain, &known_calls[index_of(domain, id)], call);
    else
        writer_drop();
}
