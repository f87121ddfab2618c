/* What the user's environment says about the terminal. */
#pragma once

#include <stdbool.h>

/* By the locale that the program has set. */
bool terminal_takes_utf8(void);
bool terminal_allows_colour(void);
