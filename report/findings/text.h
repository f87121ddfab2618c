/* The report as text: the findings first, then the statistics and tables of perf c2c. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "report/view.h"

struct text_format {
    unsigned width;
    bool ascii, colour;
    bool only_statistics;
};

/* Stops early if `out` fails. */
bool report_text(FILE *out, const struct view *view, const struct text_format *format,
                 struct error *error);
