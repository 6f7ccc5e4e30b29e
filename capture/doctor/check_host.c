/* The checks of the machine. They load the driver's libraries into dstop itself to ask for their
 * versions, but never initialise CUDA, and name no user or host. */
#include "capture/doctor/check_host.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/attach/status.h"
#include "capture/meters/meters.h"
#include "capture/orin/orin.h"
#include "capture/platform/libcupti.h"
#include "capture/platform/tegra.h"
#include "capture/process/container.h"
#include "capture/process/discover.h"
#include "capture/sched/cpu.h"
#include "capture/sched/perf.h"
#include "capture/sched/wakeups.h"

enum {
    PIPELINES_SHOWN = 8,
    CUPTI_13_0 = 1300, /* cuptiGetVersion's answer, less its last two digits */
};

struct host {
    struct findings *findings;
    const char *cupti;
    struct tegra_release release;
    bool jetson, contained;
    int driver_version;
    gauge_list gauges;
    struct nvml *nvml;
};

static void check_system(struct host *host)
{
    struct utsname system;
    uname(&system);
    findings_add(host->findings, FINDING_OK, "system",
                 "dstop " DSTOP_VERSION ", Linux %s %s, glibc %s, %ld CPUs, %d KiB pages",
                 system.release, system.machine, gnu_get_libc_version(),
                 sysconf(_SC_NPROCESSORS_ONLN), getpagesize() / 1024);
}

static void check_board(struct host *host)
{
    char model[128], release[96] = "L4T release unknown";
    if (!host->jetson)
        return;
    if (proc_read(model, sizeof model, "%s/sys/firmware/devicetree/base/model", tegra_root()) <= 0)
        snprintf(model, sizeof model, "a Jetson");
    if (host->release.jetpack)
        snprintf(release, sizeof release, "L4T %d.%s (JetPack %d)", host->release.major,
                 host->release.revision, host->release.jetpack);
    bool old = host->release.jetpack && host->release.jetpack < 5;
    findings_add(host->findings, old ? FINDING_WARNING : FINDING_OK, "board", "%s, %s%s", model,
                 release, old ? ". GPU lanes need JetPack 5 or later" : "");
}

static void check_container(struct host *host)
{
    if (host->contained)
        findings_add(host->findings, FINDING_NOTE, "container",
                     "dstop is in a container. Run it on the host instead, or start the container "
                     "with: docker run %s --cap-add SYS_PTRACE --cap-add PERFMON",
                     host->jetson ? "--runtime nvidia --user 0" : "--gpus all");
}

static void check_rights(struct host *host)
{
    struct thread_status own = {0};
    char text[16];
    status_read_own(&own);
    proc_read(text, sizeof text, "%s/proc/sys/kernel/yama/ptrace_scope", tegra_root());
    long scope = strtol(text, NULL, 10);
    enum finding_level level = FINDING_WARNING;
    const char *what;
    if (scope >= 3) {
        what =
            "nobody may attach until the next boot. Start the pipeline with: dstop run -- COMMAND";
    } else if (own.capabilities >> CAP_SYS_PTRACE & 1) {
        level = FINDING_OK;
        what = "with CAP_SYS_PTRACE dstop may attach to any process";
    } else if (geteuid() == 0) {
        what = "root lacks CAP_SYS_PTRACE here, so attaching may fail. Start the container with "
               "--cap-add SYS_PTRACE, or the pipeline with: dstop run -- COMMAND";
    } else if (scope > 0) {
        what = "only root may attach. Run: sudo dstop (or once: sudo sysctl "
               "kernel.yama.ptrace_scope=0), or start the pipeline with: dstop run -- COMMAND";
    } else {
        level = FINDING_OK;
        what = "dstop may attach to your own processes. For others, run: sudo dstop";
    }
    findings_add(host->findings, level, "attach", "ptrace_scope is %ld; %s", scope, what);
}

static bool may_watch(int32_t tid, int cpu)
{
    struct perf perf;
    if (!perf_open(&perf, PERF_SWITCHES, tid, cpu, 0))
        return false;
    perf_close(&perf);
    return true;
}

static void check_cpu_lanes(struct host *host)
{
    if (may_watch(-1, 0))
        findings_add(host->findings, FINDING_OK, "CPU lanes", "exact, for every thread");
    else if (may_watch(getpid(), -1))
        findings_add(host->findings, FINDING_OK, "CPU lanes",
                     "exact, but for a new thread's first moments; sudo dstop sees those too");
    else
        findings_add(host->findings, FINDING_WARNING, "CPU lanes", "only sampled, because %s",
                     cpu_refusal(errno));
}

static void check_wakeups(struct host *host)
{
    int cause = wakeups_try();
    if (cause == 0)
        findings_add(host->findings, FINDING_OK, "wake-ups",
                     "dstop records what each thread waits for, and who wakes it");
    else
        findings_add(host->findings, FINDING_NOTE, "wake-ups",
                     "not recorded, and the reasons of waits are sampled: %s",
                     wakeups_refusal(cause));
}

/* For cuDriverGetVersion and cuptiGetVersion. NULL, or why it cannot be asked. */
static const char *ask_version(const char *path, const char *function, int *version)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NODELETE);
    int (*get)(int *) = library ? (int (*)(int *))dlsym(library, function) : NULL;
    if (!get)
        return dlerror();
    bool answered = get(version) == 0;
    dlclose(library);
    return answered ? NULL : "it does not tell its version";
}

static void check_driver(struct host *host)
{
    const char *problem = ask_version("libcuda.so.1", "cuDriverGetVersion", &host->driver_version);
    const char *fix = "Install NVIDIA's driver if there is a GPU";
    if (host->contained)
        fix = host->jetson ? "Start the container with --runtime nvidia"
                           : "Start the container with --gpus all";
    else if (host->jetson)
        fix = "Run: sudo apt install nvidia-l4t-cuda";
    if (problem)
        findings_add(host->findings, FINDING_WARNING, "driver",
                     "no CUDA, so no GPU lanes; the others work (%s). %s", problem, fix);
    else
        findings_add(host->findings, FINDING_OK, "driver", "CUDA %d.%d",
                     host->driver_version / 1000, host->driver_version % 1000 / 10);
    for (unsigned i = 0; i < nvml_count(host->nvml); i++)
        findings_add(host->findings, FINDING_OK, "GPU", "%u is %s", i,
                     nvml_gpu(host->nvml, i)->name);
}

static void check_cupti(struct host *host)
{
    struct libcupti_found found;
    struct error error;
    int version = 0;
    if (libcupti_find(getpid(), host->driver_version, host->cupti, &found, &error) ==
        LIBCUPTI_MISSING) {
        findings_add(host->findings, host->cupti ? FINDING_FAILURE : FINDING_WARNING, "CUPTI",
                     "%s%s", host->cupti ? "" : "unless a pipeline brings its own, ", error.text);
        return;
    }
    /* Even this call is not made where Tegra's rule would forbid it. */
    bool allowed = tegra_allows_cupti(getpid(), found.cuda, &error);
    const char *problem = allowed ? ask_version(found.path, "cuptiGetVersion", &version) : NULL;
    if (problem)
        findings_add(host->findings, FINDING_WARNING, "CUPTI",
                     "%s cannot be used: %s. Name another with --cupti FILE", found.path, problem);
    else if (host->jetson && version / 100 == CUPTI_13_0)
        findings_add(host->findings, FINDING_WARNING, "CUPTI",
                     "%s is 13.0, which on a Jetson may hang or crash a process when tracing "
                     "stops. Before recording one that matters, run: sudo dstop doctor --self-test",
                     found.path);
    else
        findings_add(host->findings, FINDING_OK, "CUPTI", "%s%s%.0d", found.path,
                     version ? ", API version " : "", version);
}

static void check_tegra(struct host *host)
{
    if (host->jetson)
        findings_add(
            host->findings, FINDING_NOTE, "Jetson",
            "for GPU lanes the pipeline itself must run as root%s; sudo dstop alone is not "
            "enough. Start it with: " TEGRA_AS_ROOT,
            host->release.cuda >= 13 ? " or in the group debug" : "");
}

static void check_orin(struct host *host)
{
    static const struct {
        const char *topic, *gives;
    } sources[ORIN_SOURCES] = {
        [ORIN_RESIDENCY] = {"residency", "which process holds the GPU, whoever runs it"},
        [ORIN_JOBS] = {"engines", "each job of the decoder, encoder, VIC and DLA"},
    };
    for (enum orin_source source = 0; host->jetson && source < ORIN_SOURCES; source++) {
        struct feed_status status = orin_try(source);
        if (status.state == FEED_ON)
            findings_add(host->findings, FINDING_OK, sources[source].topic, "dstop records %s",
                         sources[source].gives);
        else
            findings_add(host->findings,
                         status.state == FEED_UNSUPPORTED ? FINDING_NOTE : FINDING_WARNING,
                         sources[source].topic, "dstop cannot record %s: %s", sources[source].gives,
                         status.problem.text);
    }
}

/* The first process with a name that starts so, or 0. */
static int32_t find_program(const char *prefix)
{
    proc_ids pids = {0};
    struct proc_stat stat;
    int32_t found = 0;
    proc_list(&pids);
    for (size_t i = 0; i < pids.count && !found; i++)
        if (proc_stat(pids.items[i], &stat) && stat.state != 'Z' &&
            strncmp(stat.name, prefix, strlen(prefix)) == 0)
            found = pids.items[i];
    free(pids.items);
    return found;
}

static void check_profilers(struct host *host)
{
    int32_t pid = find_program("nsys");
    if (pid)
        findings_add(
            host->findings, FINDING_WARNING, "conflicts",
            "Nsight Systems is running as process %d, and a process that it started gives "
            "no GPU lanes. Start that without nsys, or open nsys's export with: dstop open "
            "FILE.sqlite",
            pid);
    else
        findings_add(host->findings, FINDING_OK, "conflicts", "no Nsight Systems is running");
}

static void check_mps(struct host *host)
{
    const struct tegra_release *release = &host->release;
    int32_t pid = find_program("nvidia-cuda-mps");
    bool too_old = release->jetpack && /* JetPack 6.1 is L4T 36.4 */
                   release->major * 100L + strtol(release->revision, NULL, 10) < 3604;
    if (pid)
        findings_add(host->findings, FINDING_OK, "MPS",
                     "running as process %d: its clients' kernels can run at once", pid);
    else if (host->driver_version || host->jetson)
        findings_add(host->findings, FINDING_NOTE, "MPS",
                     "not running%s, so separate processes take turns on the GPU. %s",
                     host->contained ? " in this container" : "",
                     too_old ? "It needs JetPack 6.1 or later"
                             : "To start it, before the pipeline: nvidia-cuda-mps-control -d");
}

/* Lists the meters that are absent for this reason, or present if it is "". */
static void list_meters(const gauge_list *gauges, const char *reason, char *text, size_t size)
{
    text[0] = '\0';
    for (size_t i = 0; i < gauges->count; i++) {
        size_t used = strlen(text);
        if (strcmp(gauges->items[i].absent, reason) == 0)
            snprintf(text + used, size - used, "%s%s", used ? ", " : "", gauges->items[i].name);
    }
}

static void check_meters(struct host *host)
{
    char names[1024];
    list_meters(&host->gauges, "", names, sizeof names);
    if (names[0])
        findings_add(host->findings, FINDING_OK, "meters", "%s", names);
    for (size_t i = 0; i < host->gauges.count; i++) {
        const char *reason = host->gauges.items[i].absent;
        size_t first = 0;
        while (strcmp(host->gauges.items[first].absent, reason) != 0)
            first++;
        list_meters(&host->gauges, reason, names, sizeof names);
        if (reason[0] && first == i)
            findings_add(host->findings, FINDING_NOTE, "meters", "no %s: %s", names, reason);
    }
}

void check_host(struct findings *findings, const char *cupti)
{
    static void (*const checks[])(struct host *) = {
        check_system,    check_board,  check_container, check_rights, check_cpu_lanes,
        check_wakeups,   check_driver, check_cupti,     check_tegra,  check_orin,
        check_profilers, check_mps,    check_meters};
    struct host host = {.findings = findings, .cupti = cupti, .contained = container_holds_us()};
    host.jetson = tegra_release(&host.release) || tegra_in_device_tree();
    host.nvml = meters_find(&host.gauges);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        checks[i](&host);
    nvml_close(host.nvml);
    free(host.gauges.items);
}

void check_host_pipelines(struct findings *findings)
{
    pipeline_list pipelines = {0};
    struct error error;
    size_t hidden = 0;
    if (!discover_pipelines(&pipelines, &hidden, &error))
        findings_add(findings, FINDING_FAILURE, "pipelines", "%s", error.text);
    else if (pipelines.count == 0)
        findings_add(findings, FINDING_NOTE, "pipelines", "none was found");
    for (size_t i = 0; i < pipelines.count && i < PIPELINES_SHOWN; i++)
        findings_add(findings, FINDING_NOTE, "pipelines",
                     "%.40s. Check it with: dstop doctor -p %d", pipelines.items[i].command,
                     pipelines.items[i].pid);
    if (pipelines.count > PIPELINES_SHOWN)
        findings_add(findings, FINDING_NOTE, "pipelines", "and %zu more. List them with: dstop",
                     pipelines.count - PIPELINES_SHOWN);
    if (hidden)
        findings_add(findings, FINDING_NOTE, "pipelines",
                     "%zu process%s may not be looked into. Run: sudo dstop doctor", hidden,
                     hidden == 1 ? "" : "es");
    free(pipelines.items);
}
