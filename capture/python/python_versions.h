/* The offsets of each version of CPython that dstop reads. They are the same on x86-64 and aarch64,
 * and tests/abi/ holds them against the real headers. */
#ifndef DSTOP_CAPTURE_PYTHON_PYTHON_VERSIONS_H
#define DSTOP_CAPTURE_PYTHON_PYTHON_VERSIONS_H

#include <pthread.h>

#include "capture/protocol/python_layout.h"

enum {
    PYTHON_OLDEST_MINOR = 8,
    PYTHON_NEWEST_MINOR = 14
};

/* The same in every version that has the field. */
enum {
    PYTHON_THREAD_PREVIOUS = 0,
    PYTHON_THREAD_NEXT = 8,
    PYTHON_THREAD_INTERPRETER = 16,
    PYTHON_GIL_HOLDER = 8, /* the last one, once it is unlocked */
    PYTHON_GIL_LOCKED = 16,
    PYTHON_GIL_SWITCHES = 24,
    PYTHON_GIL_BYTES = 32 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)),
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_BASIC_SIZE = 32,
    PYTHON_TYPE_FLAGS = 168,
    PYTHON_TYPE_DICT_OFFSET = 288,
    PYTHON_TYPE_INLINE_VALUES = 1 << 2, /* four of its flags */
    PYTHON_TYPE_MANAGED_DICT = 1 << 4,
    PYTHON_TYPE_IS_STRING = 1 << 28,
    PYTHON_TYPE_IS_DICT = 1 << 29,
    /* So far before an instance with a managed dictionary; the second only in 3.11. */
    PYTHON_MANAGED_DICT_BEFORE = 24,
    PYTHON_MANAGED_VALUES_BEFORE = 32,
    PYTHON_MODULE_DICT = 16,
    PYTHON_DICT_KEYS = 32,
    PYTHON_DICT_VALUES = 40,
    /* A dictionary's keys up to 3.10, and from 3.11. Entries follow the indexes. */
    PYTHON_OLD_KEYS_SLOTS = 8,
    PYTHON_OLD_KEYS_COUNT = 32,
    PYTHON_OLD_KEYS_INDEXES = 40,
    PYTHON_KEYS_LOG2_INDEX_BYTES = 9,
    PYTHON_KEYS_KIND = 10, /* unless it is 0, entries have no hash */
    PYTHON_KEYS_COUNT = 24,
    PYTHON_KEYS_INDEXES = 32,
    PYTHON_ENTRY_BYTES = 24,
    PYTHON_STRING_ENTRY_BYTES = 16,
    PYTHON_LONG_DIGITS = 24,
    PYTHON_LONG_DIGIT_BITS = 30,
    PYTHON_LONG_FLAG_BITS = 3 /* below the count of digits, from 3.12 */
};

struct python_version {
    struct python_layout layout;

    uint16_t runtime_interpreter; /* _PyRuntime.interpreters.main */
    uint16_t runtime_main_thread; /* its pthread_t */
    /* Of each pair, one is 0. The GIL lies within either, and `collecting` is an int. */
    uint16_t runtime_gil, interpreter_gil;
    uint16_t runtime_collecting, interpreter_collecting;
    uint16_t interpreter_threads, interpreter_modules;
    uint16_t thread_pthread;   /* thread_id */
    uint16_t thread_native_id; /* 0 where there is none */
    uint16_t type_cached_keys; /* ht_cached_keys, where objects keep values without a dict */
    uint16_t values_items;     /* PyDictValues.values */
    /* What tells a frame that has ended. Up to 3.10 it is a byte, f_executing or f_state, that no
     * longer has this value. From 3.11 it stands at RETURN_VALUE or RETURN_CONST. */
    uint16_t frame_state;
    uint8_t executing_state, return_opcodes[2];
};

/* NULL for a version that dstop does not know. */
const struct python_version *python_versions_find(unsigned minor);

enum {
    PYTHON_PUBLISHED_BYTES = 1024
};

/* From 3.13 the runtime begins with its own offsets, which follow a patch release or a build that
 * moves a field. This takes them over. False if they are not there, or are not of a build with a
 * GIL. */
bool python_versions_adopt(struct python_version *version,
                           const uint64_t runtime[PYTHON_PUBLISHED_BYTES / 8]);

#endif
