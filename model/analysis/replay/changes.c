/* The table, and the facts about a program and its board that choose among its words. */
#include "model/analysis/replay/changes.h"

#include <stdio.h>
#include <string.h>

#include "model/analysis/replay/layouts.h"
#include "model/naming/sites.h"

enum {
    FIRST_TEGRA_CUPTI_WITH_MPS = 24 /* CUDA 12.6, which is JetPack 6.1's */
};

#define WAITS (1 << CAUSE_HOST_SYNC | 1 << CAUSE_IMPLICIT_SYNC | 1 << CAUSE_BLOCKING_COPY)

/* clang-format off */
const struct change_kind change_kinds[CHANGE_KINDS] = {
    {"own-streams", "give each model a stream", layouts_own_streams, 1 << CAUSE_SHARED_STREAM,
     .parts_models = true, .edits = CULPRIT_LAUNCH, .words = {
        [FRAMEWORK_NONE] = "Give each model its own stream, made with cudaStreamNonBlocking. "
            "If one only uses the other's output, as a backward pass does, they are one model.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, give each operator a CudaStreamPool "
            "(cuda_stream_pool) and launch into the stream that it hands out.",
        [FRAMEWORK_PYTORCH] = "In PyTorch every thread starts on the same stream: make a "
            "torch.cuda.Stream() for each model, and run it under `with torch.cuda.stream(s)`.",
        [FRAMEWORK_TENSORRT] = "In TensorRT, pass each execution context its own stream in "
            "enqueueV3."}},
    {"leave-default-stream", "leave the default stream", layouts_leave_default_stream,
     1 << CAUSE_DEFAULT_STREAM, .edits = CULPRIT_DEFAULT_STREAM, .words = {
        [FRAMEWORK_NONE] = "Move the default stream's work to the model's own, or create the "
            "streams with cudaStreamNonBlocking, or compile with --default-stream per-thread.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, look for calls with no stream in probes and "
            "custom parsers.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, set the CudaStreamPool's stream_flags to 1, which is "
            "non-blocking.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, keep all of it under `with torch.cuda.stream(s)`."}},
    {"stream-sync", "wait for the stream, not the device", layouts_stream_sync,
     1 << CAUSE_HOST_SYNC, .fits = FITS_THREADS, .edits = CULPRIT_DEVICE_WAIT, .words = {
        [FRAMEWORK_NONE] = "Wait for the thread's own stream, or for an event: a wait for the "
            "device lasts until the other threads' work is done too.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, replace torch.cuda.synchronize() with "
            "stream.synchronize()."}},
    {"reuse-buffers", "allocate once, before the loop", edits_reuse_buffers,
     1 << CAUSE_IMPLICIT_SYNC, .edits = CULPRIT_ALLOCATION, .words = {
        [FRAMEWORK_NONE] = "Allocate once, before the loop, or use cudaMallocAsync and "
            "cudaFreeAsync: a plain free waits for the whole device.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, take surfaces from a pool in place of calling "
            "NvBufSurfaceCreate for each frame.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, replace UnboundedAllocator with BlockMemoryPool or "
            "RMMAllocator.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, take torch.cuda.empty_cache() out of the loop and keep "
            "shapes fixed."}},
    {"drop-event-wait", "drop the event wait between them", layouts_drop_event_wait,
     1 << CAUSE_EVENT_WAIT, .edits = CULPRIT_EVENT_WAIT, .words = {
        [FRAMEWORK_NONE] = "Remove the cudaStreamWaitEvent if the models are independent. If one "
            "needs the other's output, double-buffer it, so that the next frame's first model can "
            "run beside this frame's second.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, set parallel_inference where the models are in one "
            "InferenceOp. Between operators, receive_cuda_stream waits for those before: connect "
            "both models to the source, not one to the other.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, look for wait_stream and wait_event."}},
    {"drop-lock", "hold no lock over a launch and its wait", layouts_drop_lock,
     1 << CAUSE_HOST_SERIAL, .doubt = 0.05, .parts_models = true,
     .edits = CULPRIT_HANDOFF, .words = {
        [FRAMEWORK_NONE] = "Do not hold a lock across a launch and its wait. If one thread feeds "
            "the other, put a queue between them, so that the first can start on the next frame.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, add a queue before each nvinfer, or put them on "
            "branches of a tee.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, connect both operators to the source, and give the "
            "scheduler a worker for each.",
        [FRAMEWORK_GSTREAMER] = "In GStreamer, add a queue before each model's element."}},
    {"launch-together", "launch all models, then wait", layouts_launch_together, WAITS,
     .fits = FITS_ONE_THREAD, .parts_models = true, .edits = CULPRIT_WAIT, .words = {
        [FRAMEWORK_NONE] = "Launch each model into a stream of its own, and only then wait for "
            "any or read it back. If the second needs the first's output, run it beside the "
            "first's next frame.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, keep waits out of probes.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, run the models in one InferenceOp with "
            "parallel_inference.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, run each under `with torch.cuda.stream(s)`, and move "
            ".item(), .cpu(), printing and torch.cuda.synchronize() after the last model. "
            "torch.cuda.set_sync_debug_mode(\"warn\") finds most waits.",
        [FRAMEWORK_TENSORRT] = "In TensorRT, enqueue every engine before the first wait. executeV2 "
            "waits by itself, and enqueueV3 does not."}},
    {"pinned-copies", "copy through pinned memory", edits_pinned_copies, 1 << CAUSE_BLOCKING_COPY,
     .doubt = 0.05,
     .edits = CULPRIT_PAGEABLE_COPY, .words = {
        [FRAMEWORK_NONE] = "Copy with cudaMemcpyAsync and pinned memory (cudaMallocHost). With "
            "pageable memory even that call blocks, and holds up other threads' copies.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, set InferenceOp's input_on_cuda, output_on_cuda and "
            "transmit_on_cuda, so that the data stays on the GPU."},
     .for_uploads = "In PyTorch, fill a pin_memory=True tensor with the input, and send it with "
        ".to(device, non_blocking=True).",
     .for_downloads = "In PyTorch, replace .cpu() and .item(): copy_ into a pin_memory=True tensor "
        "with non_blocking=True, then wait for the stream."},
    {"async-copies", "copy without waiting", edits_async_copies, 1 << CAUSE_BLOCKING_COPY,
     .edits = CULPRIT_BLOCKING_COPY, .words = {
        [FRAMEWORK_NONE] = "Make the copy with cudaMemcpyAsync in the model's own stream, and "
            "order what reads it with an event. The host needs no data from it, so it need not "
            "wait, whatever memory it uses."}},
    {"async-launches", "unset CUDA_LAUNCH_BLOCKING", edits_async_launches, 1 << CAUSE_HOST_SYNC,
     .words = {
        [FRAMEWORK_NONE] = "Unset CUDA_LAUNCH_BLOCKING, which makes each launch wait for its "
            "kernel."}},
    {"threads", "give each model a thread and a stream", layouts_threads, WAITS, .doubt = 0.05,
     .parts_models = true, .joins_threads = true, .edits = CULPRIT_LAUNCH, .words = {
        [FRAMEWORK_NONE] = "Give each model a thread and a non-blocking stream, and wait only for "
            "that stream.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, put a queue between the elements.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan the default scheduler has one thread: use "
            "EventBasedScheduler with a worker_thread_number of 2 or more.",
        [FRAMEWORK_GSTREAMER] = "In GStreamer, put a queue between the elements."}},
    {"cuda-graphs", "capture each model as a CUDA graph", edits_cuda_graphs,
     1 << CAUSE_LAUNCH_BOUND | 1 << CAUSE_GIL, .edits = CULPRIT_EAGER_LAUNCH, .words = {
        [FRAMEWORK_NONE] = "Launch less often: capture each model as a CUDA graph. Its shapes "
            "must be fixed, and nothing inside it may wait for the GPU.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, a higher batch-size in nvstreammux and nvinfer "
            "also saves launches.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, leave InferenceOp's enable_cuda_graphs on.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, use torch.cuda.CUDAGraph, or torch.compile with "
            "mode=\"reduce-overhead\".",
        [FRAMEWORK_TENSORRT] = "trtexec --useCudaGraph shows what that gains."}},
    {"one-context", "use one CUDA context", layouts_one_context, 1 << CAUSE_TIME_SLICING,
     .fits = FITS_IF_SEEN, .edits = CULPRIT_LAUNCH, .words = {
        [FRAMEWORK_NONE] = "Run the models in one context, the device's primary one, each in its "
            "own stream."}},
    {"mps", "run under MPS", layouts_mps, 1 << CAUSE_TIME_SLICING, .needs_mps = true, .words = {
        [FRAMEWORK_NONE] = "Start MPS before the processes, with nvidia-cuda-mps-control -d. A "
            "Jetson has it from JetPack 6.1."}},
    {"one-process", "bring the models into one process", layouts_one_process,
     1 << CAUSE_TIME_SLICING, .doubt = 0.05, .joins_threads = true,
     .edits = CULPRIT_LAUNCH, .words = {
        [FRAMEWORK_NONE] = "Run the models in one process and one context, with a thread and a "
            "stream each.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, put both nvinfer elements in one pipeline.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, put both operators in one fragment.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, use a torch.cuda.Stream each in place of "
            "multiprocessing workers."}},
    {"processes", "give each model a process", layouts_processes, 1 << CAUSE_GIL, .doubt = 0.05,
     .parts_models = true, .edits = CULPRIT_LAUNCH, .words = {
        [FRAMEWORK_NONE] = "Give each model a process. Each then has its own interpreter and "
            "driver, but needs memory for its own context, and without MPS they take turns on "
            "the GPU.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, use torch.multiprocessing with the spawn method."}},
};
/* clang-format on */

/* A capture names its CUPTI, which on a Jetson comes with the JetPack. */
static bool may_have_mps(const struct trace *trace, const struct gpu *gpu)
{
    const char *name = trace_text(trace, gpu->name);
    if (strstr(name, "Xavier") || strstr(name, "Tegra"))
        return false;
    for (size_t i = 0; strstr(name, "Orin") && i < trace->notes.count; i++) {
        const struct note *note = &trace->notes.items[i];
        unsigned version;
        if (strcmp(trace_text(trace, note->id), "cupti") == 0 &&
            sscanf(trace_text(trace, note->text), "CUPTI version %u", &version) == 1)
            return version >= FIRST_TEGRA_CUPTI_WITH_MPS;
    }
    return true;
}

struct setting changes_setting(const struct graph *graph, uint32_t process)
{
    const struct trace *trace = graph->load->trace;
    struct setting setting = {frameworks_of(trace, process), false, false,
                              may_have_mps(trace, &trace->gpus.items[graph->load->gpu])};
    for (size_t i = 0; i < graph->steps.count; i++) {
        const struct step *step = &graph->steps.items[i];
        if (!graph_copies_pageable(graph, step))
            continue;
        bool up = trace_label(trace, graph_work(graph, step->work)->label)->direction ==
                  COPY_HOST_TO_DEVICE;
        *(up ? &setting.uploads : &setting.downloads) = true;
    }
    return setting;
}

static const char *join(struct texts *texts, const char *text, const char *more)
{
    return more ? texts_format(texts, "%s %s", text, more) : text;
}

const char *changes_words(const char *const words[FRAMEWORK_NONE + 1], enum framework framework,
                          struct texts *texts)
{
    return join(texts, words[FRAMEWORK_NONE],
                framework == FRAMEWORK_NONE ? NULL : words[framework]);
}

const char *changes_text(const struct change_kind *kind, struct setting setting,
                         const struct trace *trace, uint32_t site, struct texts *texts)
{
    const char *text = changes_words(kind->words, setting.framework, texts);
    bool pytorch = setting.framework == FRAMEWORK_PYTORCH;
    text = join(texts, text, pytorch && setting.uploads ? kind->for_uploads : NULL);
    text = join(texts, text, pytorch && setting.downloads ? kind->for_downloads : NULL);
    return site ? texts_format(texts, "%s See %s.", text, sites_describe(trace, site).text) : text;
}
