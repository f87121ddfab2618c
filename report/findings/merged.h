/* A merged report as text. */
#pragma once

#include "c2c/compare/digest.h"
#include "report/findings/text.h"

/* Shows the `top` costliest findings and waits. */
bool merged_text(FILE *out, const struct digest *merged, size_t top,
                 const struct text_format *format, struct error *error);
