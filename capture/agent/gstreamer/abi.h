/* The parts of GStreamer 1.x and GLib 2.x that dstop touches, so that it needs neither to
 * build or run. Both promise a stable ABI; tests/unit/gstreamer_abi_test.c checks every offset. */
#ifndef DSTOP_CAPTURE_AGENT_GSTREAMER_ABI_H
#define DSTOP_CAPTURE_AGENT_GSTREAMER_ABI_H

#include <stdbool.h>
#include <stdint.h>

#define ABI_NO_TIME UINT64_MAX
/* GST_PAD_PROBE_TYPE_BUFFER and GST_PAD_PROBE_TYPE_BUFFER_LIST */
#define ABI_PROBE_ON_BUFFERS 0x30U
#define ABI_PROBE_ON_BUFFER 0x10U

enum {
    ABI_PROBE_DROP = 0,
    ABI_PROBE_HANDLED = 4,
    ABI_PAD_SOURCE = 1, /* a direction */
    ABI_PAD_ENDED = 64, /* a flag: GST_PAD_FLAG_EOS */
    ABI_PLAYING = 4,
    ABI_EVENT_SEGMENT = 17934,
};

struct abi_object {
    char unused_1[24];
    void *lock; /* a GMutex */
    const char *name;
    struct abi_object *parent;
    uint32_t flags;
    char unused_2[36];
};

struct abi_element {
    struct abi_object object;
    char unused_1[36];
    int target_state, current_state;
    char unused_2[52];
    void *pads; /* a GList */
};

struct abi_bin {
    char unused[272];
    void *children; /* a GList */
};

struct abi_element_class {
    char unused[192];
    struct abi_object *factory;
};

struct abi_probe_info {
    unsigned type;
    unsigned long id;
    void *data;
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
    char unused_1[16];
    int direction;
    char unused_2[60];
    struct abi_hook *probes;
    char unused_3[88];
    struct abi_pad *peer;
    char unused_4[200];
    int probe_count;
};

struct abi_buffer {
    char unused[72];
    uint64_t pts;
};

struct abi_segment {
    char unused[48];
    uint64_t start;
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
    unsigned (*memory_count)(struct abi_buffer *);
    void *(*peek_memory)(struct abi_buffer *, unsigned index);
    void *(*get_caps)(struct abi_pad *);
    unsigned (*caps_size)(void *caps);
    void *(*caps_structure)(void *caps, unsigned index);
    const char *(*structure_name)(void *structure);
    void *(*get_event)(struct abi_pad *, int type, unsigned index);
    void (*parse_segment)(void *event, const struct abi_segment **);
    void (*mini_unref)(void *object);
    void (*get_properties)(void *object, const char *name, ...);
    void (*lock)(void *mutex);
    struct abi_buffer *(*peek_buffer)(struct abi_pad *);
    struct abi_buffer *(*pop_buffer)(struct abi_pad *);
    int (*drop_buffer)(struct abi_pad *);
    void (*set_buffer)(void *sample, struct abi_buffer *);
    void (*set_list)(void *sample, void *list);
};

extern __attribute__((visibility("hidden"))) struct abi_calls gstreamer_calls;

#endif
