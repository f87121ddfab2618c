/* The report as one web page that loads nothing and runs no script. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "report/view.h"

bool report_html(FILE *out, const struct view *view, struct error *error);
