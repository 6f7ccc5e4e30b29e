/* Addresses of this process and of libraries that it loads, as frames. */
#include "capture/symbols/resolver.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/symbols/address_space.h"
#include "model/base/clock.h"
#include "tests/support/unit.h"

static struct trace *trace;
static struct resolver *resolver;
static char libraries[4096], folder[32], copy_path[64];
static uint8_t bytes[1 << 17];

static int set_up(void **state)
{
    (void)state;
    trace = trace_open();
    resolver = resolver_open(trace, trace_add_process(trace, getpid()));
    strcpy(folder, "/tmp/dstop-test-XXXXXX");
    snprintf(copy_path, sizeof copy_path, "%s/libcopy.so", mkdtemp(folder));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    resolver_close(resolver);
    trace_close(trace);
    unlink(copy_path);
    return rmdir(folder);
}

static size_t read_library(const char *name)
{
    char path[sizeof libraries + 32];
    snprintf(path, sizeof path, "%s/lib%s.so", libraries, name);
    int fd = open(path, O_RDONLY);
    ssize_t length = read(fd, bytes, sizeof bytes);
    close(fd);
    assert_in_range(length, 1, sizeof bytes - 1);
    return (size_t)length;
}

static int write_copy(size_t size_bytes)
{
    int fd = open(copy_path, O_RDWR | O_CREAT | O_TRUNC, 0700);
    assert_int_equal(write(fd, bytes, size_bytes), size_bytes);
    return fd;
}

/* Gives the address of its static function, which has its name. */
static uint64_t load_copy(const char *name, void **library)
{
    close(write_copy(read_library(name)));
    *library = dlopen(copy_path, RTLD_NOW);
    assert_non_null(*library);
    return *(uint64_t *)dlsym(*library, "inner");
}

static const char *function_at(uint64_t address, int64_t time_ns)
{
    return trace_text(trace,
                      trace_frame(trace, resolver_function(resolver, address, time_ns))->function);
}

static __attribute__((noinline)) uint64_t where(uint32_t *noted, uint32_t line)
{
    *(volatile uint32_t *)noted = line;
    return (uint64_t)__builtin_return_address(0);
}

static inline __attribute__((always_inline)) uint64_t inlined(uint32_t *lines, uint32_t line)
{
    lines[1] = line;
    return where(lines, __LINE__);
}

TEST(an_address_gives_its_inlined_frames_and_their_lines)
{
    uint32_t lines[2];
    uint64_t address = inlined(lines, __LINE__);
    uint32_t cut = resolver_cut(resolver);
    uint32_t stack = resolver_stack(resolver, &address, 1, cut, clock_now_ns());
    struct stack_frame inner = *trace_frame(trace, stack),
                       outer = *trace_frame(trace, inner.caller);
    assert_string_equal(trace_text(trace, inner.function), "inlined");
    assert_string_equal(trace_text(trace, outer.function), __func__);
    assert_int_equal(inner.line, lines[0]);
    assert_int_equal(outer.line, lines[1]);
    assert_int_equal(outer.caller, cut);
    assert_non_null(strstr(trace_text(trace, inner.file), "/" __FILE__));
    assert_non_null(strstr(trace_text(trace, inner.module), "/unit/resolver_test"));
    address |= UINT64_C(0x2a) << 48; /* as aarch64 signs it */
    assert_int_equal(resolver_stack(resolver, &address, 1, cut, clock_now_ns()), stack);
    assert_int_equal(trace->notes.count, 0);
}

TEST(an_address_in_no_file_has_no_name)
{
    uint64_t addresses[] = {0, 1, (uint64_t)&trace, UINT64_MAX};
    uint32_t stack = resolver_stack(resolver, addresses, COUNT_OF(addresses), 0, clock_now_ns());
    for (size_t i = 0; i < COUNT_OF(addresses); i++, stack = trace_frame(trace, stack)->caller) {
        assert_int_equal(trace_frame(trace, stack)->function, 0);
        assert_string_equal(trace_text(trace, trace_frame(trace, stack)->file), "[unknown]");
    }
    assert_int_equal(stack, 0);
}

TEST(a_library_in_anothers_place_is_told_from_it_by_the_time)
{
    void *library;
    uint64_t first = load_copy("first", &library);
    int64_t first_ns = clock_now_ns();
    assert_string_equal(function_at(first, first_ns), "first");
    dlclose(library);
    unlink(copy_path);
    clock_sleep_ns(3 * MS_NS);
    int64_t between_ns = clock_now_ns();
    uint64_t other = load_copy("other", &library);
    /* The change is first seen after this address was taken, so it may have been in either. */
    assert_string_equal(function_at(other, clock_now_ns()), first == other ? "" : "other");
    assert_string_equal(function_at(other, clock_now_ns()), "other");
    assert_string_equal(function_at(first, first_ns), "first");
    if (first == other)
        assert_string_equal(function_at(first, between_ns), "");
    dlclose(library);
}

TEST(a_file_that_is_cut_short_answers_nothing)
{
    struct source_place places[SOURCE_LINES_MOST_PLACES];
    struct code_place place;
    void *library;
    uint64_t address = load_copy("first", &library);
    assert_true(address_space_find(resolver_space(resolver), address, clock_now_ns(), &place));
    dlclose(library);
    assert_non_null(object_file_bytes(place.file, place.address, 1));
    assert_int_equal(truncate(copy_path, 0), 0);
    assert_null(object_file_bytes(place.file, place.address, 1));
    assert_null(object_file_rules(place.file, place.address));
    object_file_places(place.file, place.address, places);
    assert_null(places[0].function);
}

TEST(damaged_files_are_survived)
{
    struct source_place places[SOURCE_LINES_MOST_PLACES];
    struct code_place place;
    void *library;
    uint64_t address = load_copy("first", &library), seed = 1, from, to;
    size_t named = 0;
    assert_true(address_space_find(resolver_space(resolver), address, clock_now_ns(), &place));
    dlclose(library);
    for (int turn = 0; turn < 400; turn++) {
        uint32_t size_bytes = (uint32_t)read_library("first");
        for (int changed = 0; changed < 1 + turn % 16;) {
            uint8_t *byte = &bytes[unit_random(&seed, size_bytes)];
            changed += *byte != 0; /* most of it is padding */
            *byte = *byte ? (uint8_t)unit_random(&seed, 256) : 0;
        }
        unlink(copy_path);
        struct object_file *file =
            object_file_open(write_copy(turn % 10 ? size_bytes : unit_random(&seed, size_bytes)));
        for (uint64_t at = place.address; file && at < place.address + 24; at += 4) {
            object_file_rules(file, at);
            if (object_file_extent(file, at, &from, &to))
                assert_in_range(at, from, to - 1);
            assert_in_range(object_file_places(file, at, places), 1, COUNT_OF(places));
            named +=
                at == place.address && places[0].function && !strcmp(places[0].function, "first");
        }
        object_file_close(file);
    }
    assert_in_range(named, 100, 399);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
#define WITH_RESOLVER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
        WITH_RESOLVER(an_address_gives_its_inlined_frames_and_their_lines),
        WITH_RESOLVER(an_address_in_no_file_has_no_name),
        WITH_RESOLVER(a_library_in_anothers_place_is_told_from_it_by_the_time),
        WITH_RESOLVER(a_file_that_is_cut_short_answers_nothing),
        WITH_RESOLVER(damaged_files_are_survived),
    };
    (void)count;
    const char *end = strrchr(arguments[0], '/');
    snprintf(libraries, sizeof libraries, "%.*s/../native", (int)(end - arguments[0]),
             arguments[0]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
