/* Only a table. */
#include "model/analysis/verdict/fixes.h"

/* clang-format off */
static const char *const fixes[CAUSES][FRAMEWORK_NONE + 1] = {
    [CAUSE_TIME_SLICING] = {
        [FRAMEWORK_NONE] = "Run the models in one process and one context, each in its own stream. "
            "Or start MPS before them, with nvidia-cuda-mps-control -d; a Jetson has it from "
            "JetPack 6.1.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, put both nvinfer elements in one pipeline.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, put both operators in one fragment.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, use a torch.cuda.Stream each in place of "
            "multiprocessing workers.",
    },
    [CAUSE_SHARED_STREAM] = {
        [FRAMEWORK_NONE] = "Give each model its own stream, made with cudaStreamNonBlocking. "
            "If one only uses the other's output, as a backward pass does, they are one model.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, give each operator a CudaStreamPool "
            "(cuda_stream_pool) and launch into the stream that it hands out.",
        [FRAMEWORK_PYTORCH] = "In PyTorch every thread starts on the same stream: make a "
            "torch.cuda.Stream() for each model, and run it under `with torch.cuda.stream(s)`.",
        [FRAMEWORK_TENSORRT] = "In TensorRT, pass each execution context its own stream in "
            "enqueueV3.",
    },
    [CAUSE_DEFAULT_STREAM] = {
        [FRAMEWORK_NONE] = "Move that work to the model's own stream, or create the streams with "
            "cudaStreamNonBlocking, or compile with --default-stream per-thread.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, look for calls with no stream in probes and "
            "custom parsers.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, set the CudaStreamPool's stream_flags to 1, which is "
            "non-blocking.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, keep all of it under `with torch.cuda.stream(s)`.",
    },
    [CAUSE_HOST_SYNC] = {
        [FRAMEWORK_NONE] = "Launch both models before waiting for either, or give each its own "
            "thread, and wait for a stream or an event, never the whole device. If the second "
            "needs the first's output, run it beside the first's next frame.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, put a queue between the elements, and keep "
            "waits out of probes.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan the default scheduler has one thread: use "
            "EventBasedScheduler with worker_thread_number of 2 or more, and set InferenceOp's "
            "parallel_inference.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, .item(), .cpu(), printing a tensor and "
            "torch.cuda.synchronize() all wait: move them after the last model. "
            "torch.cuda.set_sync_debug_mode(\"warn\") finds most.",
        [FRAMEWORK_TENSORRT] = "In TensorRT, use enqueueV3 in place of executeV2.",
    },
    [CAUSE_IMPLICIT_SYNC] = {
        [FRAMEWORK_NONE] = "Allocate once, before the loop, or use cudaMallocAsync and "
            "cudaFreeAsync: a plain free waits for the whole device.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, take surfaces from a pool in place of calling "
            "NvBufSurfaceCreate for each frame.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, replace UnboundedAllocator with BlockMemoryPool or "
            "RMMAllocator.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, take torch.cuda.empty_cache() out of the loop and keep "
            "shapes fixed.",
    },
    [CAUSE_BLOCKING_COPY] = {
        [FRAMEWORK_NONE] = "Copy with cudaMemcpyAsync to pinned memory (cudaMallocHost), and wait "
            "only after both models are launched: with pageable memory even that call blocks.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, set InferenceOp's output_on_cuda and "
            "transmit_on_cuda, so that results stay on the GPU.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, .item() and .cpu() copy like this: move them after the "
            "last model, or copy into a pin_memory=True tensor with non_blocking=True.",
    },
    [CAUSE_EVENT_WAIT] = {
        [FRAMEWORK_NONE] = "Remove the cudaStreamWaitEvent if the models are independent. If one "
            "needs the other's output, double-buffer it, so that the next frame's first model can "
            "run beside this frame's second.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, receive_cuda_stream makes an operator wait for those "
            "before it: connect both models to the source, not one to the other.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, look for wait_stream and wait_event.",
    },
    [CAUSE_HOST_SERIAL] = {
        [FRAMEWORK_NONE] = "Do not hold a lock across a launch and its wait. If one thread feeds "
            "the other, put a queue between them, so that the first can start on the next frame.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, add a queue before each nvinfer, or put them on "
            "branches of a tee.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, raise the scheduler's worker_thread_number, which is "
            "1 by default.",
        [FRAMEWORK_PYTORCH] = "In Python the GIL is such a lock: a torch.cuda.CUDAGraph for each "
            "model needs it for one call only.",
        [FRAMEWORK_GSTREAMER] = "In GStreamer, add a queue before each model's element.",
    },
    [CAUSE_GPU_FULL] = {
        [FRAMEWORK_NONE] = "Nothing is wrong: running them together would be no faster. Only less "
            "work helps: FP16 or INT8, a smaller input, or a DLA for one model on a Jetson.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream these are nvinfer's network-mode, interval and "
            "enable-dla.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, see InferenceOp's enable_fp16.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, try model.half() or torch.autocast.",
        [FRAMEWORK_TENSORRT] = "With trtexec these are --fp16, --int8 and --useDLACore.",
    },
    [CAUSE_LAUNCH_BOUND] = {
        [FRAMEWORK_NONE] = "Launch less often: capture each model as a CUDA graph, fuse kernels, "
            "or batch more frames.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, raise batch-size in nvstreammux and nvinfer.",
        [FRAMEWORK_HOLOSCAN] = "In Holoscan, leave InferenceOp's enable_cuda_graphs on.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, use torch.cuda.CUDAGraph, or torch.compile with "
            "mode=\"reduce-overhead\".",
        [FRAMEWORK_TENSORRT] = "trtexec --useCudaGraph shows what that gains.",
    },
    [CAUSE_STARVED] = {
        [FRAMEWORK_NONE] = "If the frame rate is enough, no fix is needed. If not, speed up "
            "what the threads do between launches, or move it to a thread of its own: see the "
            "stages.",
        [FRAMEWORK_DEEPSTREAM] = "In DeepStream, check the sources' rate, nvstreammux's "
            "batched-push-timeout and the sink's sync.",
        [FRAMEWORK_PYTORCH] = "In PyTorch, raise the DataLoader's num_workers.",
    },
};
/* clang-format on */

const char *fixes_for(enum cause_id id, enum framework framework)
{
    return fixes[id][framework];
}
