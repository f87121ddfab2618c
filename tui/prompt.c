/* The last row of the screen, where the viewer asks and tells. */
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "tui/state.h"

void tell(struct viewer *viewer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(viewer->message, sizeof viewer->message, format, arguments);
    va_end(arguments);
}

static void edit(char *text, uint32_t key)
{
    size_t size = strlen(text);
    if (key == PRESS_BACKSPACE) {
        while (size && (text[--size] & 0xc0) == 0x80)
            continue;
    } else if (key == WITH_CONTROL('u') || key == WITH_CONTROL('w')) {
        size = 0;
    } else if (key >= ' ' && key < PRESS_UP && size + MB_LEN_MAX < TYPED_SIZE) {
        size_t added = wcrtomb(text + size, (wchar_t)key, &(mbstate_t){0});
        size += added == (size_t)-1 ? 0 : added;
    }
    text[size] = '\0';
}

bool ask(struct viewer *viewer, const char *prompt, char text[TYPED_SIZE],
         void (*changed)(struct viewer *viewer))
{
    char before[TYPED_SIZE];
    memcpy(before, text, sizeof before);
    viewer->prompt = prompt;
    viewer->typed = text;
    uint32_t key = PRESS_NONE;
    while (key != PRESS_ENTER && key != PRESS_ESCAPE && key != PRESS_HANG_UP) {
        key = next_press(viewer).key;
        if (key == PRESS_ESCAPE)
            memcpy(text, before, sizeof before);
        else
            edit(text, key);
        if (changed && key != PRESS_ENTER)
            changed(viewer);
    }
    viewer->prompt = NULL;
    viewer->done |= key == PRESS_HANG_UP;
    return key == PRESS_ENTER;
}
