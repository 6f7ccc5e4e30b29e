/* Hands grids to ncurses and reads keys. SSH buffers megabytes, so a write that returns says
 * nothing about the link; instead each frame ends with a request for the terminal's status, and the
 * next waits for the answer. A terminal that never answers is paced by the frames' estimated size.
 * One that has fallen silent gets only the request, until it answers or a key comes: frames would
 * fill the link's buffers, and a write would then block. */
#include "tui/screen/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termcap.h>
#include <unistd.h>

#include "model/base/clock.h"

#define ESCAPE_WAIT_NS (50 * MS_NS)
#define ANALYSIS_WAIT_NS (5 * SECOND_NS)
#define MOUSE_ON "\033[?1002h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1002l"

enum {
    BYTES_A_SECOND = 24000,
    MAX_SIDE = 2000,
    STYLE_BYTES = 16, /* what a change of style and a move of the cursor cost, about */
    MOVE_BYTES = 6,
    BRIDGED_COLUMNS = 30,
};

struct terminal {
    SCREEN *screen;
    struct grid grid, shown;
    attr_t attributes[STYLE_COUNT];
    bool filled[STYLE_COUNT]; /* it shows on a blank */
    bool mouse, may_suspend, hung_up, refused;
    char input[256];
    size_t input_count;
    int64_t input_ns;
    bool may_ask, cache;
    int unanswered;
    int64_t asked_ns, paid_ns; /* paid_ns: when the budget has caught up with what was sent */
};

static volatile sig_atomic_t resized, signalled;

static void on_signal(int number)
{
    if (number == SIGWINCH || number == SIGCONT)
        resized = 1;
    else
        signalled = 1;
}

static void send_text(const char *text)
{
    fputs(text, stdout);
    fflush(stdout);
}

bool terminal_present(void)
{
    const char *name = getenv("TERM");
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !(name && strcmp(name, "dumb") == 0);
}

static SCREEN *open_screen(void)
{
    const char *names[] = {getenv("TERM"), "xterm-256color", "xterm", "vt100"};
    /* A size left in the environment would outlive every resize. */
    use_tioctl(TRUE);
    use_env(FALSE);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        /* A newterm that fails leaks its screen. */
        bool known = names[i] && names[i][0] && tgetent(NULL, names[i]) == 1;
        SCREEN *screen = known ? newterm(names[i], stdout, stdin) : NULL;
        if (screen)
            return screen;
    }
    return NULL;
}

static void set_inks(struct terminal *terminal, const struct options *options)
{
    bool color = style_wanted(options->no_color) && has_colors() && start_color() == OK &&
                 COLORS >= 8 && COLOR_PAIRS > STYLE_COUNT;
    bool own = color && use_default_colors() == OK;
    /* A direct-colour terminal takes numbers past 7 as red, green and blue. */
    int colors = !color ? 0 : COLORS > 256 ? 8 : COLORS;
    terminal->grid.color = color;
    for (enum style style = 0; style < STYLE_COUNT; style++) {
        struct style_colors look = style_colors(style, colors, style_light(options->theme));
        attr_t attributes = (look.bold ? A_BOLD : 0) | (look.reverse ? A_REVERSE : 0);
        if (look.foreground >= 0) {
            init_pair((short)style, look.foreground,
                      (short)(look.background < 0 && !own ? COLOR_BLACK : look.background));
            attributes |= (attr_t)COLOR_PAIR(style);
        }
        terminal->attributes[style] = attributes;
        terminal->filled[style] = look.reverse || look.background >= 0;
    }
}

static bool has_capability(const char *name, const char *start)
{
    const char *text = tigetstr(name);
    return text && (intptr_t)text != -1 && strncmp(text, start, strlen(start)) == 0;
}

struct terminal *terminal_open(const struct options *options, bool may_suspend, struct error *error)
{
    static const int signals[] = {SIGWINCH, SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGQUIT};
    struct terminal *terminal = calloc(1, sizeof *terminal);
    if (!terminal) {
        error_set(error, "out of memory");
        return NULL;
    }
    terminal->grid.ascii = !grid_find_utf8() || options->ascii;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &action, NULL);
    terminal->screen = open_screen();
    if (!terminal->screen) {
        free(terminal);
        error_set(error,
                  "no terminal description is installed. Run: sudo apt install ncurses-base");
        return NULL;
    }
    raw();
    noecho();
    nonl();
    typeahead(-1);
    curs_set(0);
    leaveok(stdscr, TRUE);
    set_inks(terminal, options);
    terminal->may_suspend = may_suspend;
    terminal->may_ask = has_capability("cup", "\033[");
    terminal->mouse = !options->no_mouse && has_capability("kmous", "\033[");
    if (terminal->mouse)
        send_text(MOUSE_ON);
    return terminal;
}

/* An answer that came after dstop had left would be typed into the shell. */
static void collect_answers(struct terminal *terminal)
{
    int64_t until_ns = terminal->asked_ns + (terminal->cache ? 2 * SECOND_NS : 500 * MS_NS);
    terminal->may_suspend = terminal->refused = false;
    while (terminal->unanswered > 0 && !terminal->hung_up && clock_now_ns() < until_ns) {
        terminal_wait(terminal, until_ns - clock_now_ns());
        while (terminal_next(terminal).code != INPUT_NONE)
            continue;
    }
}

static void leave(struct terminal *terminal)
{
    /* Without a second screen, the shell's prompt takes the last row. */
    if (!has_capability("rmcup", "") && !terminal->hung_up) {
        move(LINES - 1, 0);
        clrtoeol();
        refresh();
    }
    if (terminal->mouse)
        send_text(MOUSE_OFF);
    collect_answers(terminal);
    endwin();
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal)
        return;
    leave(terminal);
    delscreen(terminal->screen);
    clearerr(stdout); /* a terminal that hung up is no failure to write a result */
    grid_release(&terminal->grid);
    grid_release(&terminal->shown);
    free(terminal);
}

/* When the next frame may be sent. */
static int64_t free_at_ns(const struct terminal *terminal, bool asked)
{
    int64_t at_ns = terminal->paid_ns;
    if (asked)
        at_ns = terminal->cache ? 0 : at_ns - 250 * MS_NS;
    if (terminal->cache && terminal->unanswered > 0)
        at_ns = max_ns(at_ns, terminal->asked_ns + ANALYSIS_WAIT_NS);
    return at_ns;
}

void terminal_wait(struct terminal *terminal, int64_t timeout_ns)
{
    int64_t now_ns = clock_now_ns();
    if (terminal->refused)
        timeout_ns = min_ns(timeout_ns, free_at_ns(terminal, true) - now_ns);
    if (terminal->input_count > 0)
        timeout_ns = min_ns(timeout_ns, terminal->input_ns + ESCAPE_WAIT_NS - now_ns);
    /* The cap bounds the delay from a signal that lands just before the poll. */
    timeout_ns = resized ? 0 : max_ns(0, min_ns(timeout_ns, 500 * MS_NS));
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    size_t room = sizeof terminal->input - terminal->input_count;
    if (poll(&input, 1, (int)((timeout_ns + MS_NS - 1) / MS_NS)) <= 0 || room == 0)
        return;
    ssize_t count = read(STDIN_FILENO, terminal->input + terminal->input_count, room);
    if (count > 0) {
        terminal->input_count += (size_t)count;
        terminal->input_ns = clock_now_ns();
    } else if (count == 0 || (errno != EINTR && errno != EAGAIN)) {
        terminal->hung_up = true;
    }
}

static struct key_event start_afresh(struct terminal *terminal)
{
    struct winsize size;
    resized = 0;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row < MAX_SIDE ? size.ws_row : MAX_SIDE,
                    size.ws_col < MAX_SIDE ? size.ws_col : MAX_SIDE);
    clearok(curscr, TRUE);
    grid_release(&terminal->shown);
    return (struct key_event){.code = INPUT_REDRAW};
}

static struct key_event decode(struct terminal *terminal)
{
    bool ended = clock_now_ns() >= terminal->input_ns + ESCAPE_WAIT_NS;
    struct key_event event;
    size_t used;
    while ((used = key_event_decode(terminal->input, terminal->input_count, ended, &event)) > 0) {
        terminal->input_count -= used;
        memmove(terminal->input, terminal->input + used, terminal->input_count);
        if (event.code == INPUT_ANSWER) {
            terminal->cache = true;
            terminal->unanswered = 0;
        } else if (event.code != INPUT_NONE) {
            return event;
        }
    }
    return event;
}

struct key_event terminal_next(struct terminal *terminal)
{
    struct key_event event = resized ? (struct key_event){.code = INPUT_REDRAW} : decode(terminal);
    if (event.code == INPUT_SUSPEND && terminal->may_suspend) {
        leave(terminal);
        raise(SIGTSTP);
        terminal->may_suspend = true;
        if (terminal->mouse)
            send_text(MOUSE_ON);
        return start_afresh(terminal);
    }
    return event.code == INPUT_REDRAW ? start_afresh(terminal) : event;
}

bool terminal_ended(const struct terminal *terminal)
{
    return terminal->hung_up || signalled;
}

static void ask_status(struct terminal *terminal)
{
    send_text("\033[5n");
    terminal->unanswered++;
    terminal->asked_ns = clock_now_ns();
}

struct grid *terminal_begin(struct terminal *terminal, bool asked)
{
    bool busy = clock_now_ns() < free_at_ns(terminal, asked);
    if (!busy && !asked && terminal->cache && terminal->unanswered > 0) {
        ask_status(terminal);
        busy = true;
    }
    terminal->refused = busy && asked;
    return !busy && grid_resize(&terminal->grid, COLS, LINES) ? &terminal->grid : NULL;
}

/* A change of style costs more than a short gap, so a gap takes a neighbour's if it will not show.
 */
static void bridge_gaps(struct terminal *terminal, int y)
{
    struct grid *grid = &terminal->grid;
    for (int x = 0, first = 0; x < grid->columns; x++) {
        struct grid_cell cell = grid_at(grid, x, y);
        if (cell.character == ' ' && !terminal->filled[cell.style])
            continue;
        uint32_t before = first > 0 ? grid_at(grid, first - 1, y).style : cell.style;
        uint32_t style = terminal->filled[before] ? cell.style : before;
        if (x - first <= BRIDGED_COLUMNS && !terminal->filled[style])
            grid_tint(grid, first, y, x, style);
        first = x + 1;
    }
}

/* Gives ncurses the cells of one row that differ, and returns about how many bytes they take. */
static int64_t hand_over(struct terminal *terminal, int y)
{
    int64_t bytes = 0;
    uint32_t style = STYLE_PLAIN;
    for (int x = 0, next = -1; x < terminal->grid.columns; x++) {
        struct grid_cell cell = grid_at(&terminal->grid, x, y);
        struct grid_cell old = grid_at(&terminal->shown, x, y);
        if (cell.character == 0 || (cell.character == old.character && cell.style == old.style))
            continue;
        wchar_t text[] = {(wchar_t)cell.character, 0};
        attr_t attributes = terminal->attributes[cell.style];
        cchar_t wide;
        setcchar(&wide, text, attributes & ~A_COLOR, (short)PAIR_NUMBER(attributes), NULL);
        mvadd_wch(y, x, &wide);
        bytes += (cell.character > '~' ? 3 : 1) + (cell.style != style ? STYLE_BYTES : 0) +
                 (x != next ? MOVE_BYTES : 0);
        style = cell.style;
        next = x + 1;
    }
    return bytes;
}

void terminal_show(struct terminal *terminal)
{
    struct grid *grid = &terminal->grid, *shown = &terminal->shown;
    int64_t bytes = 0, now_ns = clock_now_ns();
    if (!shown->cells || shown->columns != grid->columns || shown->rows != grid->rows) {
        *shown = (struct grid){0, 0, grid->ascii, grid->color, shown->cells};
        erase();
    }
    for (int y = 0; y < grid->rows; y++) {
        bridge_gaps(terminal, y);
        bytes += hand_over(terminal, y);
    }
    struct grid older = *shown;
    *shown = *grid;
    *grid = older;
    if (bytes == 0)
        return;
    refresh();
    /* Frames that the terminal has confirmed leave no debt to hold back later ones for long. */
    int64_t owed_ns = terminal->cache ? now_ns : max_ns(terminal->paid_ns, now_ns);
    terminal->paid_ns = owed_ns + bytes * SECOND_NS / BYTES_A_SECOND;
    if (terminal->may_ask && (terminal->cache || terminal->asked_ns == 0)) {
        /* After one answer went missing, the next shows whether the terminal still gives any. */
        terminal->cache = terminal->cache && terminal->unanswered == 0;
        ask_status(terminal);
    }
}
