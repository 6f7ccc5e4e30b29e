/* A source line is shown only where the file can be the one that ran. */
#include "tui/cli/source_line.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/base/clock.h"
#include "tests/support/unit.h"

static const char script[] = "import time\r\n"
                             "class Model:\n"
                             "    async def detect(\n"
                             "        self,\n"
                             "    ):\n"
                             "\t\t\t\t\treturn\tself.net(\033[2J).cpu()  \n"
                             "\n"
                             "    def detector(self):\n"
                             "        pass\n"
                             "main()";

static char folder[32], made[8][64];
static size_t made_count;
static struct trace *trace;

static const char *path_of(const char *name)
{
    snprintf(made[made_count], sizeof made[0], "%s/%s", folder, name);
    return made[made_count++];
}

static const char *write_file(const char *name, const char *text)
{
    const char *path = path_of(name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    return path;
}

static int set_up(void **state)
{
    (void)state;
    trace = trace_open();
    trace->zero_unix_ns = clock_read_ns(CLOCK_REALTIME) + 600 * SECOND_NS;
    snprintf(folder, sizeof folder, "/tmp/dstop-source-XXXXXX");
    return !mkdtemp(folder);
}

static int tear_down(void **state)
{
    (void)state;
    while (made_count > 0)
        unlink(made[--made_count]);
    trace_close(trace);
    return rmdir(folder);
}

static uint32_t site_at(const char *function, const char *path, uint32_t line, const char *module)
{
    return trace_add_frame(trace, (struct stack_frame){0, trace_add_text(trace, function),
                                                       trace_add_text(trace, path), line,
                                                       trace_add_text(trace, module)});
}

static struct source_line python_line(const char *function, const char *path, uint32_t line)
{
    return source_line_read(trace, site_at(function, path, line, ""), NO_ID);
}

TEST(a_line_is_read_and_sanitised)
{
    const char *path = write_file("app.py", script);
    assert_string_equal(python_line("Model.detect", path, 6).text,
                        "return self.net(\xef\xbf\xbd[2J).cpu()");
    assert_string_equal(python_line("detector", path, 8).text, "def detector(self):");
    assert_string_equal(python_line("<module>", path, 10).text, "main()");
    char wide[1000] = "";
    path = write_file("wide.py", memset(wide, 'x', sizeof wide - 1));
    assert_non_null(strstr(python_line("<module>", path, 1).text, "xxx..."));
}

TEST(a_file_that_does_not_fit_the_frame_is_not_shown)
{
    const char *path = write_file("app.py", script);
    static const uint32_t outside[] = {1, 2, 7, 8, 9, 10, 11, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_int_equal(python_line("detect", path, outside[i]).outcome, LINE_CHANGED);
    assert_int_equal(python_line("detect", path, 0).outcome, LINE_UNNAMED);
    assert_int_equal(python_line("detect", "app.py", 6).outcome, LINE_UNNAMED);
    assert_int_equal(source_line_read(trace, 0, NO_ID).outcome, LINE_UNNAMED);
}

TEST(a_file_that_is_newer_than_the_program_is_not_shown)
{
    const char *path = write_file("app.py", script);
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[2]){{1, 0}, {1, 0}}, 0), 0);
    uint32_t process = trace_add_process(trace, getppid()), site = site_at("detect", path, 6, "");
    assert_int_equal(source_line_read(trace, site, NO_ID).outcome, LINE_READ);
    assert_int_equal(source_line_read(trace, site, process).outcome, LINE_CHANGED);
    trace->processes.items[process].life = (struct span){-1200 * SECOND_NS, 0};
    assert_int_equal(source_line_read(trace, site, NO_ID).outcome, LINE_CHANGED);
    assert_int_equal(source_line_read(trace, site, process).outcome, LINE_ABSENT);
    trace->processes.items[process].life = SPAN_ALL;
    trace->zero_unix_ns -= 1200 * SECOND_NS;
    assert_int_equal(source_line_read(trace, site, NO_ID).outcome, LINE_CHANGED);
    trace->zero_unix_ns = 0;
    assert_int_equal(source_line_read(trace, site, NO_ID).outcome, LINE_CHANGED);
}

TEST(native_source_must_be_older_than_its_program)
{
    const char *path = write_file("app.cu", "void detect(int)\n{\n    wait();\n}\n");
    const char *module = write_file("app", "ELF");
    uint32_t site = site_at("void app::detect<int>(int)", path, 3, module);
    assert_string_equal(source_line_read(trace, site, NO_ID).text, "wait();");
    assert_int_equal(source_line_read(trace, site_at("other()", path, 3, module), NO_ID).outcome,
                     LINE_CHANGED);
    assert_int_equal(utimensat(AT_FDCWD, module, (struct timespec[2]){{1, 0}, {1, 0}}, 0), 0);
    assert_int_equal(source_line_read(trace, site, NO_ID).outcome, LINE_CHANGED);
}

TEST(only_source_files_are_read)
{
    const char *secret = write_file("keys", "private\n"), *link = path_of("link.py"),
               *fifo = path_of("fifo.py"), *large = write_file("large.py", "main()\n");
    assert_int_equal(symlink(secret, link) | mkfifo(fifo, 0600) | truncate(large, 1 << 30), 0);
    const char *const refused[] = {secret, link, fifo, large, folder, path_of("none.py")};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(python_line("<module>", refused[i], 1).outcome, LINE_ABSENT);
    const char *node = write_file("node", "#!/usr/bin/env python3\nmain()\n");
    assert_string_equal(python_line("<module>", node, 2).text, "main()");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_line_is_read_and_sanitised),
        IN_FOLDER(a_file_that_does_not_fit_the_frame_is_not_shown),
        IN_FOLDER(a_file_that_is_newer_than_the_program_is_not_shown),
        IN_FOLDER(native_source_must_be_older_than_its_program),
        IN_FOLDER(only_source_files_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
