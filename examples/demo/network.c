/* Every kernel is the same chain of multiply-adds under another name. It is real work, not a wait
 * on the clock, so that kernels which take turns really take longer. */
#include "examples/demo/network.h"

#include <unistd.h>

#define STEP "fma.rn.f32 %x, %x, 0f3F000000, 0f3F800000;\n"
#define KERNEL(name)                                                                               \
    ".visible .entry " name "(.param .u64 out, .param .u32 rounds) {\n"                            \
    ".reg .pred %more; .reg .u32 %left, %id; .reg .f32 %x; .reg .u64 %to;\n"                       \
    "ld.param.u32 %left, [rounds]; ld.param.u64 %to, [out];\n"                                     \
    "mov.u32 %id, %tid.x; cvt.rn.f32.u32 %x, %id;\n"                                               \
    "again:\n" STEP STEP STEP STEP STEP STEP STEP STEP                                             \
    "sub.u32 %left, %left, 1; setp.ne.u32 %more, %left, 0; @%more bra again;\n"                    \
    "setp.lt.f32 %more, %x, 0f00000000; @%more st.global.f32 [%to], %x;\n"                         \
    "ret; }\n"

const char network_ptx[] =
    ".version 6.1\n.target sm_53\n.address_size 64\n" KERNEL("resize") KERNEL("conv3x3")
        KERNEL("relu") KERNEL("maxpool") KERNEL("nms") KERNEL("gemm") KERNEL("softmax");

const char *const network_names[NETWORKS] = {"detector", "classifier"};

enum {
    ROUNDS_PER_US = 50, /* eight dependent steps of four cycles */
    /* A grid that fills the GPU comes in this many waves, each slowed by its crowded SM. */
    FULL_WAVES = 16,
    FULL_SLOWDOWN = 4,
};

static const struct layer {
    const char *kernel;
    unsigned percent; /* of the frame */
} layers[NETWORKS][NETWORK_KERNELS] = {
    {{"resize", 8},
     {"conv3x3", 24},
     {"relu", 5},
     {"conv3x3", 24},
     {"relu", 5},
     {"maxpool", 8},
     {"conv3x3", 16},
     {"nms", 10}},
    {{"resize", 8},
     {"conv3x3", 20},
     {"relu", 5},
     {"maxpool", 8},
     {"gemm", 28},
     {"relu", 5},
     {"gemm", 20},
     {"softmax", 6}},
};

static void launch_kernels(const struct network *network)
{
    for (int i = 0; i < NETWORK_KERNELS; i++) {
        unsigned rounds =
            network->frame_us * layers[network->index][i].percent * ROUNDS_PER_US / 100;
        if (network->flags & NETWORK_FILLS_GPU)
            rounds /= FULL_WAVES * FULL_SLOWDOWN;
        rounds += rounds == 0;
        cuda_address out = network->buffer;
        void *arguments[] = {&out, &rounds};
        CUDA(cuLaunchKernel(network->functions[i], network->blocks, 1, 1, network->threads, 1, 1, 0,
                            network->stream, arguments, NULL));
        if (network->flags & NETWORK_FENCED)
            CUDA(cuMemsetD8Async(network->buffer, 0, 256, NULL));
    }
}

static void choose_grid(struct network *network, int device)
{
    network->blocks = 2;
    network->threads = 128;
    if (!(network->flags & NETWORK_FILLS_GPU))
        return;
    int sm_count, threads_per_sm;
    CUDA(cuDeviceGetAttribute(&sm_count, DRIVER_SM_COUNT, device));
    CUDA(cuDeviceGetAttribute(&threads_per_sm, DRIVER_THREADS_PER_SM, device));
    network->threads = 256;
    network->blocks = (unsigned)(sm_count * threads_per_sm) / network->threads * FULL_WAVES;
}

static void build_graph(struct network *network)
{
    cuda_graph graph;
    CUDA(cuStreamBeginCapture_v2(network->stream, DRIVER_CAPTURE_THREAD_LOCAL));
    launch_kernels(network);
    CUDA(cuStreamEndCapture(network->stream, &graph));
    CUDA(cuGraphInstantiateWithFlags(&network->graph, graph, 0));
}

void network_open(struct network *network)
{
    if (!network->on_gpu)
        return;
    int device;
    cuda_module module;
    CUDA(cuDeviceGet(&device, 0));
    if (network->flags & NETWORK_OWN_CONTEXT)
        CUDA(cuCtxCreate_v2(&network->context, 0, device));
    else
        CUDA(cuDevicePrimaryCtxRetain(&network->context, device));
    CUDA(cuCtxSetCurrent(network->context));
    CUDA(cuModuleLoadData(&module, network_ptx));
    for (int i = 0; i < NETWORK_KERNELS; i++)
        CUDA(cuModuleGetFunction(&network->functions[i], module, layers[network->index][i].kernel));
    CUDA(cuMemAlloc_v2(&network->buffer, NETWORK_BUFFER_BYTES));
    CUDA(cuMemAllocHost_v2(&network->pinned, NETWORK_BUFFER_BYTES));
    unsigned kind = network->flags & NETWORK_BLOCKING_STREAM ? 0 : DRIVER_STREAM_NON_BLOCKING;
    if (!(network->flags & NETWORK_NULL_STREAM))
        CUDA(cuStreamCreate(&network->stream, kind));
    choose_grid(network, device);
    if (network->flags & NETWORK_GRAPH)
        build_graph(network);
}

void network_launch(const struct network *network)
{
    if (network->graph)
        CUDA(cuGraphLaunch(network->graph, network->stream));
    else if (network->on_gpu)
        launch_kernels(network);
}

void network_wait(const struct network *network)
{
    if (network->on_gpu)
        CUDA(cuStreamSynchronize(network->stream));
    else
        usleep(network->frame_us + 1000);
}

void network_upload(const struct network *network)
{
    if (network->on_gpu)
        CUDA(cuMemcpyHtoDAsync_v2(network->buffer, network->pinned, NETWORK_BUFFER_BYTES,
                                  network->stream));
}

void network_download(const struct network *network)
{
    if (network->on_gpu)
        CUDA(cuMemcpyDtoHAsync_v2(network->pinned, network->buffer, 4096, network->stream));
}
