/* The parts of GStreamer 1.x and GLib 2.x that the agent touches, so that dstop needs neither to
 * build or run. Both promise a stable ABI; tests/unit/gstreamer_abi_test.c checks every offset. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_ABI_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_ABI_H

#include <stdbool.h>
#include <stdint.h>

#define ABI_NO_TIME UINT64_MAX
/* GST_PAD_PROBE_TYPE_BUFFER and GST_PAD_PROBE_TYPE_BUFFER_LIST */
#define ABI_PROBE_ON_BUFFERS 0x30U

struct abi_object {
    char unused_1[24];
    void *lock; /* a GMutex */
    const char *name;
    char unused_2[48];
};

struct abi_probe_info {
    unsigned type;
    unsigned long id;
};

typedef int abi_probe(void *pad, struct abi_probe_info *info, void *data);

struct abi_hook {
    void *data;
    struct abi_hook *next;
    char unused_1[16];
    unsigned long id; /* 0 once it is removed */
    char unused_2[8];
    abi_probe *call;
};

struct abi_pad {
    struct abi_object object;
    char unused_1[80];
    struct abi_hook *probes;
    char unused_2[296];
    int probe_count;
};

struct abi_buffer {
    char unused[72];
    uint64_t pts;
};

/* Filled in as the libraries are found, and never changed once a slot leads to the agent. */
struct abi_calls {
    int (*push)(struct abi_pad *, struct abi_buffer *);
    int (*push_list)(struct abi_pad *, void *list);
    int (*pull_range)(struct abi_pad *, uint64_t offset, unsigned size, struct abi_buffer **);
    int (*clock_wait)(void *id, int64_t *jitter);
    struct abi_pad *(*get_peer)(struct abi_pad *);
    struct abi_pad *(*get_internal)(struct abi_pad *);
    struct abi_object *(*get_parent)(struct abi_object *);
    struct abi_object *(*get_factory)(struct abi_object *);
    void (*unref)(void *object);
    unsigned (*list_length)(void *list);
    struct abi_buffer *(*list_get)(void *list, unsigned index);
    uintptr_t (*element_type)(void);
    uintptr_t (*pad_type)(void);
    uintptr_t (*proxy_pad_type)(void);
    int (*is_a)(void *instance, uintptr_t type);
    int (*try_lock)(void *mutex);
    void (*unlock)(void *mutex);
    void (*cond_wait)(void *cond, void *mutex);
    int (*cond_wait_until)(void *cond, void *mutex, int64_t end_us);
    void *(*queue_pop)(void *queue);
};

extern __attribute__((visibility("hidden"))) struct abi_calls gstreamer_calls;

#endif
