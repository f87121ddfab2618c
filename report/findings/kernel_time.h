/* The threads' time in the kernel, by its functions and by the code that called in. */
#pragma once

#include "c2c/analysis.h"
#include "report/page/page.h"

/* Up to `most` rows of each list; nothing if there are none. */
void show_kernel_time(struct page *page, const struct analysis *analysis, size_t most);
