/* The part of CUPTI's interface that the agent uses, so that it builds with no CUDA. Only the
 * leading fields of each record are declared; they are the same from CUDA 11.4 to 13, except where
 * a version is named. `make abi-test` holds them against NVIDIA's headers. */
#ifndef DSTOP_CAPTURE_AGENT_CUPTI_ABI_H
#define DSTOP_CAPTURE_AGENT_CUPTI_ABI_H

#include <stddef.h>
#include <stdint.h>

enum abi_kind {
    ABI_KIND_MEMCPY = 1,
    ABI_KIND_MEMSET = 2,
    ABI_KIND_DEVICE = 8,
    ABI_KIND_CONTEXT = 9,
    ABI_KIND_CONCURRENT_KERNEL = 10,
    ABI_KIND_MEMCPY2 = 22,
    ABI_KIND_STREAM = 37,
    ABI_KIND_GRAPH_TRACE = 51,
};

enum {
    ABI_DOMAIN_DRIVER = 1,
    ABI_DOMAIN_RUNTIME = 2,
    ABI_API_EXIT = 1,
    ABI_FLUSH_FORCED = 1,
    ABI_ATTRIBUTE_HOST_PINNED = 8,
    ABI_ERROR_PRIVILEGES = 35,
    ABI_ERROR_MULTIPLE_SUBSCRIBERS = 39,
    ABI_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
    ABI_DEVICE_ATTRIBUTE_SM_COUNT = 16,
    ABI_DEVICE_ATTRIBUTE_THREADS_PER_SM = 39,
    ABI_DEVICE_ATTRIBUTE_SHARED_PER_SM = 81,
    ABI_DEVICE_ATTRIBUTE_REGISTERS_PER_SM = 82,
    ABI_DEVICE_ATTRIBUTE_BLOCKS_PER_SM = 106,
    ABI_DEVICE_ATTRIBUTE_MPS_ENABLED = 133,
    /* Two handles that stand for a stream, the driver's flag, and CUPTI's two in a record. */
    ABI_LEGACY_STREAM = 1,
    ABI_PER_THREAD_STREAM = 2,
    ABI_CREATED_NON_BLOCKING = 1,
    ABI_STREAM_BLOCKING = 1,
    ABI_STREAM_NON_BLOCKING = 2,
    ABI_MAX_CALLBACK_ID = 1024,
    /* The offsets of hStream in cuLaunchKernel_params and in CUlaunchConfig. */
    ABI_LAUNCH_STREAM = 40,
    ABI_CONFIG_STREAM = 32,
    /* The offset of hGraph among the arguments of each cuGraphInstantiate. */
    ABI_INSTANTIATED_GRAPH = 8,
    ABI_CONDITIONAL_NODE = 13,
};

/* As cuptiGetVersion gives them. */
enum {
    ABI_VERSION_11_5 = 16,
    ABI_VERSION_11_8 = 18, /* and 12.0 and 12.1 */
    ABI_VERSION_12_4 = 22,
    ABI_VERSION_12_8 = 26,
    ABI_VERSION_13_0 = 130000,
    ABI_VERSION_13_0_1 = 130001,
    ABI_VERSION_13_1 = 130100,
    ABI_VERSION_13_3 = 130300,
};

struct abi_kernel {
    uint32_t kind;
    uint16_t cache, registers;
    uint32_t unused1[2];
    uint64_t start, end, completed;
    uint32_t device, context, stream, grid[3], block[3], static_shared, dynamic_shared;
    uint32_t unused2[2], correlation;
    uint64_t grid_id;
    const char *name;
    uint32_t unused3[11], graph;
};

struct abi_copy {
    uint32_t kind;
    uint8_t direction, from_memory, to_memory, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
    uint32_t unused1[3], peer_correlation; /* the correlation of ABI_KIND_MEMCPY2 */
    uint32_t unused2[2], graph;            /* of ABI_KIND_MEMCPY and ABI_KIND_MEMSET */
};

struct abi_graph {
    uint32_t kind, correlation;
    uint64_t start, end;
    uint32_t device, unused1, context, stream;
    void *unused2;
    uint32_t end_device, end_context; /* from 12.2. A device is INT32_MAX for the host */
};

struct abi_stream {
    uint32_t kind, context, stream;
    int32_t priority;
    uint32_t flag;
};

struct abi_context {
    uint32_t kind, context, device;
    uint16_t api, default_stream;
    uint32_t parent; /* these two from 12.4 */
    uint8_t green;
};

struct abi_device {
    uint32_t kind, unused1[10], sm_count, unused2;
    uint32_t warps_per_sm, blocks_per_sm, shared_per_sm, registers_per_sm;
    uint32_t unused3[11], id, unused4;
    uint8_t uuid[16];
    const char *name;
};

struct abi_callback_data {
    uint32_t site;
    const char *function;
    const void *arguments;
    const int *result;
    void *unused1, *context, *unused2;
    uint64_t *kept; /* the subscriber's own, from the start of a call to its end */
    uint32_t correlation;
};

typedef void abi_callback(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void abi_buffer_wanted(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void abi_buffer_done(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                             size_t used);

/* Each gives 0 for success. */
struct abi_functions {
    int (*get_version)(uint32_t *version);
    int (*get_timestamp)(uint64_t *time);
    int (*get_callback_name)(uint32_t domain, uint32_t id, const char **name);
    int (*subscribe)(void **subscriber, abi_callback *callback, void *user);
    int (*unsubscribe)(void *subscriber);
    int (*enable_callback)(uint32_t on, void *subscriber, uint32_t domain, uint32_t id);
    int (*enable_domain)(uint32_t on, void *subscriber, uint32_t domain);
    int (*register_buffers)(abi_buffer_wanted *wanted, abi_buffer_done *done);
    int (*enable)(uint32_t kind);
    int (*disable)(uint32_t kind);
    int (*flush)(uint32_t flags);
    int (*next_record)(uint8_t *buffer, size_t used, const void **record);
    int (*count_dropped)(void *context, uint32_t stream, size_t *count);
    int (*get_context_id)(void *context, uint32_t *id);
    int (*get_stream_id)(void *context, void *stream, uint8_t per_thread, uint32_t *id);
    /* These may be absent. */
    int (*finalize)(void);
    int (*enable_and_dump)(uint32_t kind);
    int (*get_attribute)(uint32_t attribute, size_t *size, void *value);
};

#endif
