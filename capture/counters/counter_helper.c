/* It lets go of the hardware however dstop ends: its input ends with dstop, an alarm ends it if
 * NVIDIA's library hangs, and the driver cleans up after a kill. It never waits for dstop: what
 * does not fit the pipe is lost. */
#include "capture/counters/counter_helper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/counters/pm_sampler.h"
#include "model/base/clock.h"

/* Emptying the image costs as much however little it holds, so this is not much shorter. */
#define DECODE_NS (PM_SAMPLER_HOLDS_NS / 2)
#define CLOCK_STEP_NS (50 * US_NS)
#define BRACKET_NS (20 * US_NS)
/* No sample can be from the future, or older than the helper, by more than this. */
#define CLOCK_DOUBT_NS (100 * MS_NS)
/* The last few samples before a stop are never written. */
#define IN_FLIGHT_NS (2 * MS_NS)
#define LONGEST_SAMPLE_NS (4 * COUNTER_PERIOD_NS)

enum {
    START_S = 30,
    HANG_S = 5,
};

struct counter_helper {
    struct pm_sampler sampler;
    struct counter_message batch;
    int64_t began_ns;
    int64_t offset_ns; /* the wall clock less dstop's */
};

static void send_message(const struct counter_message *message)
{
    /* A full pipe loses it, which dstop sees as a gap. */
    ssize_t written = write(COUNTER_HELPER_FD, message, sizeof *message);
    (void)written;
}

static void send_batch(struct counter_helper *helper)
{
    if (helper->batch.count > 0)
        send_message(&helper->batch);
    helper->batch.count = 0;
}

static int64_t wall_offset_ns(void)
{
    for (int tries = 1;; tries++) {
        int64_t before_ns = clock_now_ns(), wall_ns = clock_read_ns(CLOCK_REALTIME);
        int64_t taken_ns = clock_now_ns() - before_ns;
        if (taken_ns < BRACKET_NS || tries == 100)
            return wall_ns - before_ns - taken_ns / 2;
    }
}

static bool take_samples(struct counter_helper *helper, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct counter_sample *sample = &helper->batch.samples[helper->batch.count];
        if (!pm_sampler_span(&helper->sampler, i, &sample->span))
            continue;
        sample->span.from_ns -= helper->offset_ns;
        sample->span.to_ns -= helper->offset_ns;
        int64_t now_ns = clock_now_ns();
        if (sample->span.to_ns > now_ns + CLOCK_DOUBT_NS ||
            sample->span.to_ns < helper->began_ns - CLOCK_DOUBT_NS)
            return error_set(error, "this CUPTI gives their samples on a clock that dstop does not "
                                    "know. Name another libcupti with --cupti FILE");
        if (span_length_ns(sample->span) <= LONGEST_SAMPLE_NS &&
            pm_evaluator_read(&helper->sampler.evaluator, i, sample->values) &&
            ++helper->batch.count == COUNTER_BATCH)
            send_batch(helper);
    }
    send_batch(helper);
    return true;
}

/* Gives COUNTERS_SAMPLES when dstop wants no more. */
static enum counter_news sample(struct counter_helper *helper, struct error *error)
{
    int64_t due_ns = clock_now_ns() + DECODE_NS;
    for (bool ending = false; !ending;) {
        struct pm_decoded decoded;
        struct pollfd input = {STDIN_FILENO, POLLIN, 0};
        alarm(HANG_S);
        ending = poll(&input, 1, (int)(max_ns(due_ns - clock_now_ns(), 0) / MS_NS)) > 0;
        due_ns = clock_now_ns() + DECODE_NS;
        if (ending) {
            clock_sleep_ns(IN_FLIGHT_NS);
            pm_sampler_stop(&helper->sampler);
        }
        if (!pm_sampler_decode(&helper->sampler, &decoded, error))
            return COUNTERS_FAILED;
        if (decoded.overflowed || llabs(wall_offset_ns() - helper->offset_ns) > CLOCK_STEP_NS)
            return COUNTERS_BROKEN;
        if (!take_samples(helper, decoded.count, error))
            return COUNTERS_FAILED;
    }
    return COUNTERS_SAMPLES;
}

static enum counter_news serve(struct counter_helper *helper, struct pm_library *library,
                               const char *cupti, const char *uuid, struct error *error)
{
    struct pm_device device;
    if (!pm_device_find(uuid, &device, error) || !pm_library_load(library, cupti, error))
        return COUNTERS_FAILED;
    if (device.ordinal < 0)
        return COUNTERS_SEVERAL;
    if (!pm_sampler_start(&helper->sampler, library, &device, error))
        return library->last_result == PM_ERROR_BUSY ? COUNTERS_BUSY : COUNTERS_FAILED;
    device.identity.counters = helper->sampler.metrics.counters;
    send_message(&(struct counter_message){.news = COUNTERS_STARTED, .started = device.identity});
    return sample(helper, error);
}

/* If memory runs out, the kernel is to end this process and not the pipeline. */
static void step_back(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    ssize_t written = write(fd, "1000", strlen("1000"));
    (void)written;
    close(fd);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

void counter_helper_run(const char *cupti, const char *uuid)
{
    struct pm_library library;
    struct counter_message last = {0};
    struct counter_helper helper = {
        .batch.news = COUNTERS_SAMPLES, .began_ns = clock_now_ns(), .offset_ns = wall_offset_ns()};
    prctl(PR_SET_NAME, HARDWARE_HELPER_NAME);
    signal(SIGPIPE, SIG_IGN);
    alarm(START_S);
    step_back();
    last.news = serve(&helper, &library, cupti, uuid, &last.failure);
    alarm(HANG_S);
    pm_sampler_close(&helper.sampler);
    if (last.news != COUNTERS_SAMPLES)
        send_message(&last);
    /* Without NVIDIA's exit handlers, which have nothing left to do. */
    _exit(0);
}
