/* Whatever the size, the names or the keys, a frame is a grid of printable cells. These are meant
 * to run under the sanitizers. DSTOP_EVERY_SIZE=1 tries all sizes up to 300x100, not a sample. */
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "tests/support/scene_hardware.h"
#include "tests/support/unit.h"
#include "tui/viewer/actions/keys.h"

static const char *const view_keys[] = {"1", "2", "3", "4", "5", "?", "1<Enter>"};

static void open_either(struct scene *scene, bool threads, enum viewer_mode mode, const char *name,
                        int frames)
{
    (threads ? scene_open_threads : scene_open)(scene, mode, name, frames);
}

static void check_cells(const struct grid *grid)
{
    for (int y = 0; y < grid->rows; y++) {
        for (int x = 0; x < grid->columns; x++) {
            struct grid_cell cell = grid_at(grid, x, y);
            int width =
                cell.character > '~' ? wcwidth((wchar_t)cell.character) : cell.character >= ' ';
            if (width < 1 || cell.style >= STYLE_COUNT || (grid->ascii && cell.character > '~') ||
                (width == 2 && grid_at(grid, ++x, y).character != 0))
                fail_msg("U+%04X at %d,%d of %dx%d", cell.character, x, y, grid->columns,
                         grid->rows);
        }
    }
}

TEST(every_size_draws)
{
    bool every = getenv("DSTOP_EVERY_SIZE") != NULL;
    for (size_t round = 0; round < 2 * COUNT_OF(view_keys); round++) {
        struct scene scene;
        size_t view = round / 2;
        open_either(&scene, round % 2, VIEWER_STILL, "検出器 detector", 12);
        scene_add_hardware(&scene, 2, view == 0 || view == 4 ? 12 : 0);
        trace_add_note(scene.trace, NOTE_WARNING, "w", 0,
                       "a warning that is long enough to be wrapped");
        scene_press(&scene, view_keys[view]);
        for (int columns = 1; columns <= 300; columns++) {
            for (int rows = 1; rows <= 100; rows++) {
                bool sampled = (columns <= 12 && rows <= 14) ||
                               rows == (columns * 37 + (int)view) % 100 + 1 ||
                               (view == 0 && (rows == 24 || columns == 80));
                if (!every && (!sampled || (round % 2 && (columns + rows) % 3)))
                    continue;
                scene.grid.color = columns % 2;
                scene_draw(&scene, columns, rows);
                check_cells(&scene.grid);
            }
        }
        scene_close(&scene);
    }
}

TEST(hostile_names_stay_in_their_cells)
{
    char longest[2001] = "";
    const char *names[] = {"\033[2J\033]0;x\a",
                           "two\nlines\r\t",
                           "\xff\xc3(\xe2\x82",
                           "検出器検出器検出器検出器検出器",
                           "a\xe2\x80\xae"
                           "b\xcc\x81\xcc\x81",
                           "%s%n",
                           "",
                           memset(longest, 'x', 2000)};
    for (size_t i = 0; i < COUNT_OF(names) * 4; i++) {
        struct scene scene;
        open_either(&scene, i / 2 % 2, VIEWER_STILL, names[i / 4], 12);
        scene_add_hardware(&scene, 2, 12);
        scene.grid.ascii = i % 2;
        for (size_t view = 0; view < COUNT_OF(view_keys); view++) {
            assert_null(strstr(scene_press(&scene, view_keys[view]), "\xe2\x80\xae"));
            check_cells(&scene.grid);
        }
        scene_press(&scene, "1");
        int rules = 0;
        for (int y = 0; y < scene.grid.rows; y++)
            rules += grid_at(&scene.grid, 20, y).character == (i % 2 ? '|' : U'│');
        assert_in_range(rules, 28, 34);
        scene_close(&scene);
    }
}

static struct key_event random_press(uint64_t *seed, const struct grid *grid)
{
    const struct key_binding *binding =
        &key_bindings[unit_random(seed, (uint32_t)key_binding_count)];
    uint32_t code = binding->codes[unit_random(seed, COUNT_OF(binding->codes))];
    if (unit_random(seed, 8) == 0)
        code = INPUT_CLICK + unit_random(seed, 4);
    else if (unit_random(seed, 8) == 0)
        code = unit_random(seed, 2) ? INPUT_ENTER : '1';
    return (struct key_event){code ? code : binding->codes[0],
                              (int)unit_random(seed, (uint32_t)grid->columns + 2),
                              (int)unit_random(seed, (uint32_t)grid->rows + 2)};
}

TEST(random_keys_do_no_harm)
{
    for (uint64_t round = 1; round <= (getenv("DSTOP_EVERY_SIZE") ? 900U : 18U); round++) {
        uint64_t seed = round;
        struct scene scene;
        bool live = round % 2;
        open_either(&scene, round % 18 > 11, live ? VIEWER_LIVE : VIEWER_STILL, "detector",
                    round % 3 ? 20 : 0);
        bool hardware = round % 4 < 2;
        scene_add_hardware(&scene, 2, hardware ? scene.frames : 0);
        scene_draw(&scene, 80, 24);
        for (int i = 0; i < 600; i++) {
            struct key_event event = random_press(&seed, &scene.grid);
            for (uint32_t n = unit_random(&seed, 30) ? 1 : 50; n > 0; n--)
                viewer_press(scene.viewer, event);
            if (live && unit_random(&seed, 20) == 0) {
                trace_trim(scene.trace, scene.trace->window.to_ns - 30 * SCENE_FRAME_NS);
                scene_grow(&scene, 5);
                scene_add_hardware(&scene, scene.frames - 5, hardware ? scene.frames : 0);
            }
            if (unit_random(&seed, 40) == 0)
                scene_draw(&scene, 1 + (int)unit_random(&seed, 130),
                           1 + (int)unit_random(&seed, 40));
            else if (unit_random(&seed, 2))
                scene_draw(&scene, scene.grid.columns, scene.grid.rows);
            check_cells(&scene.grid);
        }
        scene_close(&scene);
    }
}

TEST(keys_are_decoded_however_they_are_split)
{
    static const struct {
        const char *bytes;
        struct key_event event;
    } cases[] = {
        {"\033[A", {INPUT_UP, 0, 0}},          {"\033OD", {INPUT_LEFT, 0, 0}},
        {"\033[1;5C", {INPUT_RIGHT, 0, 0}},    {"\033[6~", {INPUT_PAGE_DOWN, 0, 0}},
        {"\033[0n", {INPUT_ANSWER, 0, 0}},     {"\033[<0;30;7M", {INPUT_CLICK, 29, 6}},
        {"\033[<0;30;7m", {INPUT_NONE, 0, 0}}, {"\033[M`!\"", {INPUT_WHEEL_UP, 0, 1}},
        {"\033[200~", {INPUT_NONE, 0, 0}},     {"検", {U'検', 0, 0}},
    };
    struct key_event event;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t length = strlen(cases[i].bytes);
        for (size_t part = 0; part < length; part++)
            assert_int_equal(key_event_decode(cases[i].bytes, part, false, &event), 0);
        assert_int_equal(key_event_decode(cases[i].bytes, length, false, &event), length);
        assert_memory_equal(&event, &cases[i].event, sizeof event);
    }
    assert_int_equal(key_event_decode("\033", 1, true, &event), 1);
    assert_int_equal(event.code, INPUT_ESCAPE);
    for (uint64_t seed = 1, round = 0; round < 20000; round++) {
        char bytes[40];
        size_t count = 1 + unit_random(&seed, sizeof bytes);
        for (size_t i = 0; i < count; i++)
            bytes[i] = "\033[[<;99M~\xe2O\0"[unit_random(&seed, 12)];
        assert_in_range(key_event_decode(bytes, count, true, &event), 1, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_draws),
        cmocka_unit_test(hostile_names_stay_in_their_cells),
        cmocka_unit_test(random_keys_do_no_harm),
        cmocka_unit_test(keys_are_decoded_however_they_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
