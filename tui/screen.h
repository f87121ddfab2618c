/* The terminal while the viewer holds it: the only part that knows ncurses. */
#pragma once

#include "base/error.h"
#include "report/page/page.h"

/* Keys are Unicode characters, or one of these. */
enum special_key {
    PRESS_NONE = 0,
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 27,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACKSPACE,
    PRESS_BACK_TAB,
    PRESS_HELP,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
    PRESS_CLICK,
    PRESS_RESIZE,
    PRESS_HANG_UP, /* the terminal has gone, or a signal asks the program to end */
};

#define WITH_CONTROL(letter) ((letter)&0x1f)

struct press {
    uint32_t key;
    unsigned row, column; /* of a click */
};

enum line_look {
    LINE_NORMAL,
    LINE_SELECTED,
};

struct screen;

/* There is one terminal, so at most one screen. Fails with ERROR_UNSUPPORTED without a fit one. */
struct screen *screen_open(struct error *error);
/* Restores the terminal. Returns the signal that asked the program to end, or 0. */
int screen_close(struct screen *screen);

unsigned screen_rows(void);
unsigned screen_columns(void);
void screen_erase_from(unsigned row);
/* Draws the page's line at `*line`, less its first `shift` columns, and steps to the next. */
void screen_draw(const struct screen *screen, unsigned row, const char **line, unsigned shift,
                 enum line_look look);
/* Turns a stretch that was drawn into a highlight. */
void screen_highlight(unsigned row, unsigned column, unsigned width);
void screen_show(void);
void screen_repaint(void);

/* Without `wait`, gives PRESS_NONE if nothing has been typed. */
struct press screen_read(struct screen *screen, bool wait);
/* Waits for a key, but gives PRESS_NONE as soon as `fd` is readable. */
struct press screen_read_beside(struct screen *screen, int fd);
/* Hands the terminal to a program until it ends. Returns its exit status, or -1. */
int screen_run(struct screen *screen, char *const *arguments);
