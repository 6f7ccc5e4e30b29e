/* A pretend neural network: eight kernels of fixed work, launched into one stream. With no GPU,
 * every function but network_wait does nothing, and that one sleeps in the kernels' place. */
#ifndef DSTOP_EXAMPLES_DEMO_NETWORK_H
#define DSTOP_EXAMPLES_DEMO_NETWORK_H

#include <stdbool.h>

#include "examples/demo/driver.h"

enum {
    NETWORKS = 2,
    NETWORK_KERNELS = 8,
    NETWORK_BUFFER_BYTES = 1 << 20,
};

enum network_flag {
    NETWORK_NULL_STREAM = 1,
    NETWORK_BLOCKING_STREAM = 2,
    NETWORK_FENCED = 4, /* a memset on the default stream after every kernel */
    NETWORK_FILLS_GPU = 8,
    NETWORK_GRAPH = 16,
    NETWORK_OWN_CONTEXT = 32,
};

struct network {
    int index;
    unsigned flags;
    unsigned frame_us; /* roughly, on a GPU of about 1.7 GHz */
    bool on_gpu;
    cuda_context context;
    cuda_stream stream;
    cuda_function functions[NETWORK_KERNELS];
    cuda_graph_exec graph;
    cuda_address buffer;
    void *pinned;
    unsigned blocks, threads;
};

extern const char *const network_names[NETWORKS];
extern const char network_ptx[];

/* Fills in what follows `on_gpu`, and leaves the context current. */
void network_open(struct network *network);
void network_launch(const struct network *network);
void network_wait(const struct network *network);
void network_upload(const struct network *network);
void network_download(const struct network *network);

#endif
