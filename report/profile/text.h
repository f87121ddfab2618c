/* A profile as text. */
#pragma once

#include "report/findings/text.h"
#include "report/profile/code.h"
#include "report/profile/tables.h"

/* The view's profile and, if it has one, that of memory. A brief one is only the first functions.
 */
void show_profile(struct page *page, const struct view *view, bool is_brief);
/* That in full; or the source lines and instructions of each function that is named `annotated`. */
bool report_profile(FILE *out, const struct profile_scope *scope, const struct view *view,
                    const char *annotated, const struct text_format *format, struct error *error);
