/* The demo pipeline: this parent, which never touches CUDA, forks a camera and one or two inference
 * processes. Each model launches NETWORK_KERNELS kernels a frame, inside a range of its name.
 * Standard output gets `ready` once both are warm, and at the end each one's frames a second. */
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "examples/demo/scenario.h"
#include "examples/demo/shared.h"

enum {
    CAMERA_FPS = 30,
    WARM_FRAMES = 3,
    SECOND_NS = 1000000000
};

struct plan {
    const struct scenario *scenario;
    int first, end; /* the models that run */
    double seconds; /* from `ready`; 0 is until a signal */
};

static void usage(int status)
{
    fprintf(status ? stderr : stdout,
            "demo [--scenario NAME] [--only detector|classifier] [--seconds N] [--list] [--ptx]\n"
            "  A camera and two models, each of %d kernels a frame. It runs until it is stopped.\n",
            NETWORK_KERNELS);
    exit(status);
}

static const struct scenario *find_scenario(const char *name)
{
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        if (strcmp(scenario->name, name) == 0)
            return scenario;
    fprintf(stderr, "demo: there is no scenario '%s'. See: demo --list\n", name);
    exit(2);
}

static void take_switch(const char *word)
{
    if (strcmp(word, "--list") == 0)
        for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
            printf("%-15s %s\n", scenario->name, scenario->summary);
    else if (strcmp(word, "--ptx") == 0)
        fputs(network_ptx, stdout);
    else
        usage(strcmp(word, "--help") == 0 ? 0 : 2);
    exit(0);
}

static struct plan parse(char **words)
{
    struct plan plan = {scenarios, 0, NETWORKS, 0};
    for (; *words; words += 2) {
        const char *value = words[1];
        char *rest;
        if (value && strcmp(*words, "--scenario") == 0) {
            plan.scenario = find_scenario(value);
        } else if (value && strcmp(*words, "--seconds") == 0) {
            plan.seconds = strtod(value, &rest);
            if (*rest || !(plan.seconds > 0))
                usage(2);
        } else if (value && strcmp(*words, "--only") == 0) {
            plan.first = strcmp(value, network_names[0]) != 0;
            plan.end = plan.first + 1;
            if (strcmp(value, network_names[plan.first]) != 0)
                usage(2);
        } else {
            take_switch(*words);
        }
    }
    return plan;
}

static void stop(int signal_number)
{
    (void)signal_number;
    shared->stop = true;
    for (int i = 0; i < NETWORKS; i++)
        sem_post(&shared->frame_ready[i]);
}

static void run_camera(void)
{
    for (int64_t due_ns = shared_now_ns(); !shared->stop;) {
        nvtxRangePushA("capture");
        shared_compute("read", 400);
        shared_compute("debayer", 1600);
        nvtxRangePop();
        shared->camera_frame++;
        nvtxMarkA("frame ready");
        /* A model that falls behind drops frames. */
        for (int i = 0, waiting; i < NETWORKS; i++)
            if (sem_getvalue(&shared->frame_ready[i], &waiting) == 0 && waiting == 0)
                sem_post(&shared->frame_ready[i]);
        int64_t now_ns = shared_now_ns();
        while (due_ns <= now_ns)
            due_ns += SECOND_NS / CAMERA_FPS;
        struct timespec due = {due_ns / SECOND_NS, due_ns % SECOND_NS};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}

/* With no scenario, the child is the camera. */
static void spawn(const char *name, const struct scenario *scenario, int first, int end)
{
    pid_t parent = getpid(), child = fork();
    if (child < 0) {
        perror("demo: fork");
        exit(1);
    }
    if (child > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(1);
    shared_name_thread(name);
    if (scenario)
        scenario_run(scenario, first, end);
    else
        run_camera();
    exit(0);
}

/* Gives false once a child has failed. Any child's end stops the rest. */
static bool reap(int flags)
{
    static bool ok = true;
    int status;
    for (pid_t child; (child = waitpid(-1, &status, flags)) != 0;) {
        if (child < 0 && errno != EINTR)
            break;
        ok = ok && (child < 0 || status == 0);
        stop(0);
    }
    return ok;
}

static bool nap(void)
{
    nanosleep(&(struct timespec){0, 10000000}, NULL);
    return reap(WNOHANG) && !shared->stop;
}

static void measure(struct plan plan)
{
    unsigned long before[NETWORKS];
    for (int i = plan.first; i < plan.end; i++)
        while (shared->frames_done[i] < WARM_FRAMES)
            if (!nap())
                return;
    puts("ready");
    fflush(stdout);
    for (int i = plan.first; i < plan.end; i++)
        before[i] = shared->frames_done[i];
    int64_t began_ns = shared_now_ns();
    double seconds;
    bool going;
    do {
        going = nap();
        seconds = (double)(shared_now_ns() - began_ns) / SECOND_NS;
    } while (going && (plan.seconds == 0 || seconds < plan.seconds));
    for (int i = plan.first; i < plan.end; i++)
        printf("%s %.1f frames a second\n", network_names[i],
               (double)(shared->frames_done[i] - before[i]) / seconds);
}

int main(int count, char **words)
{
    struct plan plan = parse(words + (count > 0));
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) {
        perror("demo: mmap");
        return 1;
    }
    for (int i = 0; i < NETWORKS; i++)
        sem_init(&shared->frame_ready[i], 1, 0);
    struct sigaction action = {.sa_handler = stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);

    spawn("camera", NULL, 0, 0);
    if (plan.scenario->layout != SCENARIO_PROCESS_EACH)
        spawn("infer", plan.scenario, plan.first, plan.end);
    else
        for (int i = plan.first; i < plan.end; i++)
            spawn(network_names[i], plan.scenario, i, i + 1);
    measure(plan);
    stop(0);
    return reap(0) ? 0 : 1;
}
