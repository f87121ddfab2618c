#include "tui/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <term.h>
#include <unistd.h>

#include "report/page/terminal.h"

enum {
    ESCAPE_WAIT_MS = 40,
    SIGNAL_CHECK_MS = 200,
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2};
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

struct screen {
    FILE *in, *out, *own_terminal;
    SCREEN *curses;
    bool has_colour;
    struct sigaction ending_before[COUNT_OF(ending_signals)], fatal_before[COUNT_OF(fatal_signals)];
};

/* A signal handler has no other way to speak. */
static volatile sig_atomic_t caught_signal;

static void note_signal(int number)
{
    caught_signal = number;
}

/* endwin() is not safe in a handler, but the program is lost and the terminal need not be. */
static void restore_and_die(int number)
{
    endwin();
    raise(number);
}

static void catch_signals(struct screen *screen)
{
    struct sigaction ending = {.sa_handler = note_signal};
    struct sigaction fatal = {.sa_handler = restore_and_die, .sa_flags = (int)SA_RESETHAND};
    caught_signal = 0;
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaction(ending_signals[i], &ending, &screen->ending_before[i]);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &fatal, &screen->fatal_before[i]);
}

static void set_up(struct screen *screen)
{
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_WAIT_MS);
    curs_set(0);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    mouseinterval(0);
    screen->has_colour = terminal_allows_colour() && has_colors() && start_color() == OK;
    if (!screen->has_colour)
        return;
    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (int ink = INK_RED; ink <= INK_CYAN; ink++)
        init_pair((short)ink, (short)ink, background);
}

static bool can_move_cursor(FILE *out)
{
    int reason;
    if (setupterm(NULL, fileno(out), &reason) != OK)
        return false;
    bool can = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return can;
}

static bool start_curses(struct screen *screen, struct error *error)
{
    /* The recording may have come on stdin, and stdout may be a file. */
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        screen->own_terminal = fopen("/dev/tty", "r+e");
    screen->in = isatty(STDIN_FILENO) ? stdin : screen->own_terminal;
    screen->out = isatty(STDOUT_FILENO) ? stdout : screen->own_terminal;
    if (!screen->in || !screen->out)
        return FAIL(error, ERROR_UNSUPPORTED, "the viewer needs a terminal; --stdio prints text");
    if (can_move_cursor(screen->out))
        screen->curses = newterm(NULL, screen->out, screen->in);
    if (!screen->curses)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the viewer cannot draw on a terminal of type '%s'; --stdio prints text",
                    getenv("TERM") ? getenv("TERM") : "");
    set_up(screen);
    return true;
}

struct screen *screen_open(struct error *error)
{
    struct screen *screen = calloc(1, sizeof *screen);
    if (!screen) {
        error_set_memory(error);
        return NULL;
    }
    catch_signals(screen);
    if (start_curses(screen, error))
        return screen;
    screen_close(screen);
    return NULL;
}

int screen_close(struct screen *screen)
{
    if (screen->curses) {
        endwin();
        delscreen(screen->curses);
    }
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaction(ending_signals[i], &screen->ending_before[i], NULL);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &screen->fatal_before[i], NULL);
    if (screen->own_terminal)
        fclose(screen->own_terminal);
    free(screen);
    return caught_signal;
}

unsigned screen_rows(void)
{
    return (unsigned)getmaxy(stdscr);
}

unsigned screen_columns(void)
{
    return (unsigned)getmaxx(stdscr);
}

void screen_erase_from(unsigned row)
{
    move((int)row, 0);
    clrtobot();
}

static void use_style(const struct screen *screen, enum style style, enum line_look line_look)
{
    struct look look = style_look(line_look == LINE_SELECTED ? STYLE_PLAIN : style);
    attr_t attributes = (look.bold ? A_BOLD : 0) | (look.faint ? A_DIM : 0) |
                        (line_look == LINE_SELECTED ? A_REVERSE : 0);
    wattr_set(stdscr, attributes, (short)(screen->has_colour ? look.ink : 0), NULL);
}

void screen_draw(const struct screen *screen, unsigned row, const char **line, unsigned shift,
                 enum line_look look)
{
    unsigned position = 0, end = shift + screen_columns();
    for (struct styled_run run = {0}; !run.ends_line && page_next_run(line, &run);) {
        use_style(screen, run.style, look);
        for (size_t at = 0, size; at < run.size && position <= end; at += size) {
            unsigned width;
            size = character_at(run.text + at, &width);
            if (position >= shift && position + width <= end && position < end)
                mvaddnstr((int)row, (int)(position - shift), run.text + at, (int)size);
            position += width;
        }
    }
    if (look == LINE_SELECTED)
        screen_highlight(row, 0, screen_columns());
}

void screen_highlight(unsigned row, unsigned column, unsigned width)
{
    mvchgat((int)row, (int)column, (int)width, A_REVERSE, 0, NULL);
}

void screen_show(void)
{
    refresh();
}

void screen_repaint(void)
{
    clearok(curscr, TRUE);
}

static struct press read_mouse(void)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (struct press){0};
    uint32_t key = event.bstate & BUTTON4_PRESSED   ? PRESS_WHEEL_UP
                   : event.bstate & BUTTON5_PRESSED ? PRESS_WHEEL_DOWN
                   : event.bstate & BUTTON1_PRESSED ? PRESS_CLICK
                                                    : PRESS_NONE;
    return (struct press){key, (unsigned)event.y, (unsigned)event.x};
}

static struct press translate(int kind, wint_t code)
{
    static const uint32_t keys[][2] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
        {KEY_BTAB, PRESS_BACK_TAB}, {KEY_F(1), PRESS_HELP},
        {KEY_RESIZE, PRESS_RESIZE},
    };
    if (kind != KEY_CODE_YES)
        return (struct press){.key = code == 0x7f || code == '\b' ? PRESS_BACKSPACE : code};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] == code)
            return (struct press){.key = keys[i][1]};
    return code == KEY_MOUSE ? read_mouse() : (struct press){0};
}

static bool has_hung_up(const struct screen *screen)
{
    struct pollfd input = {.fd = fileno(screen->in)};
    return poll(&input, 1, 0) > 0;
}

struct press screen_read(struct screen *screen, bool wait)
{
    struct press press = {0};
    timeout(wait ? SIGNAL_CHECK_MS : 0);
    do {
        wint_t code;
        int kind = caught_signal ? ERR : get_wch(&code);
        if (kind != ERR)
            press = translate(kind, code);
        else if (caught_signal || has_hung_up(screen))
            press.key = PRESS_HANG_UP;
    } while (wait && !press.key);
    return press;
}

struct press screen_read_beside(struct screen *screen, int fd)
{
    struct pollfd waited[] = {{.fd = fd, .events = POLLIN},
                              {.fd = fileno(screen->in), .events = POLLIN}};
    struct press press;
    while (!(press = screen_read(screen, false)).key && !waited[0].revents)
        poll(waited, COUNT_OF(waited), SIGNAL_CHECK_MS);
    return press;
}

static bool spawn(const struct screen *screen, char *const *arguments, pid_t *child)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGPIPE);
    if (posix_spawn_file_actions_init(&files) != 0)
        return false;
    bool started = posix_spawnattr_init(&attributes) == 0;
    if (started) {
        started = !posix_spawn_file_actions_adddup2(&files, fileno(screen->in), STDIN_FILENO) &&
                  !posix_spawn_file_actions_adddup2(&files, fileno(screen->out), STDOUT_FILENO) &&
                  !posix_spawnattr_setsigdefault(&attributes, &defaults) &&
                  !posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF) &&
                  !posix_spawn(child, arguments[0], &files, &attributes, arguments, environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&files);
    return started;
}

int screen_run(struct screen *screen, char *const *arguments)
{
    pid_t child;
    int status = -1;
    endwin();
    if (spawn(screen, arguments, &child))
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            continue;
    /* Those were typed at the program. */
    if (caught_signal == SIGINT || caught_signal == SIGQUIT)
        caught_signal = 0;
    screen_repaint();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
