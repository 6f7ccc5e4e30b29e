/* Asks the recorder's own modules what they would do, so that the doctor cannot disagree with a
 * recording. It never loads a library that a target names. */
#include "capture/doctor/check_process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "capture/platform/cupti_outlook.h"
#include "capture/platform/libcupti.h"
#include "capture/platform/tegra.h"
#include "capture/process/container.h"
#include "capture/process/discover.h"
#include "capture/process/features.h"
#include "capture/process/tree.h"
#include "capture/session/activation.h"
#include "model/trace/trace.h"

static const struct {
    unsigned sign;
    const char *name;
} libraries[] = {{FEATURE_PYTORCH, "PyTorch"},
                 {FEATURE_HOLOSCAN, "Holoscan"},
                 {FEATURE_DEEPSTREAM, "DeepStream"},
                 {FEATURE_GSTREAMER, "GStreamer"}};

static const char *const sources[] = {
    [LIBCUPTI_LOADED] = "it has already loaded",
    [LIBCUPTI_INSIDE] = "it will load",
    [LIBCUPTI_LENT] = "it has none in reach, so dstop will lend it",
};

static void describe(struct findings *findings, int32_t pid, const char *name, unsigned features)
{
    char container[64], uses[96] = "";
    container_name(pid, container, sizeof container);
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        size_t used = strlen(uses);
        if (features & libraries[i].sign)
            snprintf(uses + used, sizeof uses - used, ", %s", libraries[i].name);
    }
    findings_add(findings, FINDING_NOTE, "process", "%d (%s), user %lld%s%s%s", pid, name,
                 (long long)container_user(pid), container[0] ? ", in container " : "", container,
                 uses);
}

static void check_entry(struct findings *findings, int32_t pid)
{
    static const char *const ways[] = {
        [ACTIVATION_NEEDLESS] =
            "it has no CUDA, NVTX or GStreamer, so it is not entered unless it loads one",
        [ACTIVATION_ASLEEP] = "it holds dstop's agent already, so no ptrace is needed",
        [ACTIVATION_PENDING] = "nothing forbids it",
    };
    struct error error;
    enum activation_state state = activation_foresee(pid, &error);
    if (state == ACTIVATION_REFUSED)
        findings_add(findings, FINDING_FAILURE, "attach", "%s", error.text);
    else
        findings_add(findings, FINDING_OK, "attach", "%s", ways[state]);
}

static void check_cupti(struct findings *findings, int32_t pid, const char *wanted)
{
    struct libcupti_found found;
    struct error error;
    enum libcupti_choice choice = libcupti_find(pid, 0, wanted, &found, &error);
    if (choice == LIBCUPTI_MISSING)
        findings_add(findings, FINDING_FAILURE, "CUPTI", "%s", error.text);
    else
        findings_add(findings, FINDING_OK, "CUPTI", "%s %s%s", sources[choice], found.path,
                     choice == LIBCUPTI_LOADED
                         ? ". Keep its own profiler, such as torch.profiler, off while recording"
                         : "");
    if (!tegra_allows_cupti(pid, found.cuda, &error))
        findings_add(findings, FINDING_FAILURE, "Jetson", "%s", error.text);
}

static void check_outlook(struct findings *findings, int32_t pid, const char *wanted)
{
    struct cupti_outlook outlook = cupti_outlook_of(pid, wanted, false);
    if (outlook.stay != CUPTI_STAY_NONE)
        findings_add(findings, outlook.stay == CUPTI_STAY_SURE ? FINDING_WARNING : FINDING_NOTE,
                     "afterwards", "%s. To avoid that, and have no GPU lanes: --no-cupti",
                     outlook.text);
    if (outlook.is_11)
        findings_add(findings, FINDING_WARNING, "graphs",
                     "CUPTI 11 cannot see CUDA graphs that were made before the attach, and GPU "
                     "tracing stops at the first graph. If it uses them, start it with: dstop "
                     "record -- COMMAND");
}

static void check_settings(struct findings *findings, int32_t pid, unsigned features)
{
    char value[16];
    if (features & FEATURE_NSIGHT)
        findings_add(findings, FINDING_FAILURE, "conflicts",
                     "it runs under Nsight, which keeps CUPTI and NVTX to itself. Restart it "
                     "without nsys or ncu");
    if (discover_flags(pid) & PROCESS_LAUNCH_BLOCKING)
        findings_add(findings, FINDING_WARNING, "settings",
                     "every launch waits for its kernel. Restart it with: env -u "
                     "CUDA_LAUNCH_BLOCKING COMMAND");
    if ((features & FEATURE_HOLOSCAN) &&
        !proc_variable(pid, "HOLOSCAN_ENABLE_PROFILE", value, sizeof value))
        findings_add(findings, FINDING_NOTE, "settings",
                     "for Holoscan's own ranges, restart it with: HOLOSCAN_ENABLE_PROFILE=1 dstop "
                     "run -- COMMAND");
}

/* Returns whether it has initialised CUDA, or may have. */
static bool check_one(struct findings *findings, int32_t pid, const char *cupti)
{
    struct proc_stat stat;
    unsigned features;
    if (!proc_stat(pid, &stat))
        return false;
    bool readable = features_read(pid, &features);
    describe(findings, pid, stat.name, features);
    check_entry(findings, pid);
    if (features_has_cuda(features)) {
        check_cupti(findings, pid, cupti);
        check_outlook(findings, pid, cupti);
    }
    check_settings(findings, pid, features);
    return !readable || features_has_cuda(features);
}

static bool is_zombie(int32_t pid)
{
    struct proc_stat stat;
    return proc_stat(pid, &stat) && stat.state == 'Z' && stat.threads <= 1;
}

void check_process(struct findings *findings, int32_t pid, const char *cupti)
{
    struct proc_stat stat;
    if (!proc_stat(pid, &stat)) {
        findings_add(findings, FINDING_FAILURE, "process",
                     "there is no process %d. List the pipelines with: dstop doctor", pid);
        return;
    }
    proc_ids pids = {0};
    struct tree *tree = tree_open(&pid, 1, 0);
    if (tree)
        tree_update(tree, &pids);
    bool cuda = check_one(findings, pid, cupti);
    for (size_t i = 0; i < pids.count; i++)
        if (pids.items[i] != pid && !is_zombie(pids.items[i]))
            cuda |= check_one(findings, pids.items[i], cupti);
    if (!cuda)
        findings_add(findings, FINDING_WARNING, "CUDA",
                     "no process under %d has initialised it, so there will be no GPU lanes until "
                     "one does. List the pipelines with: dstop doctor",
                     pid);
    if (tree)
        tree_close(tree);
    free(pids.items);
}
