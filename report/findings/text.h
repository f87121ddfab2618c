/* The report as text: the findings and, if asked for, the statistics and tables of perf c2c. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "report/view.h"

enum text_extent {
    TEXT_BRIEF, /* the findings alone, a screen for each */
    TEXT_WITH_TABLES,
    TEXT_ONLY_STATISTICS,
};

struct text_format {
    unsigned width;
    bool ascii, colour;
    enum text_extent extent;
};

/* Stops early if `out` fails. */
bool report_text(FILE *out, const struct view *view, const struct text_format *format,
                 struct error *error);
