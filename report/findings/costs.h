/* What a finding's share is, and what `measure` found that it costs. */
#pragma once

#include "report/page/page.h"
#include "report/view.h"

/* "Measured" or "Share", for the words of say_measured(). */
const char *measured_label(const struct view *view);
const char *say_measured(struct buffer *out, const struct view *view,
                         const struct finding *finding);
/* A row for each of the first `count` findings. */
void show_measured_costs(struct page *page, const struct view *view, size_t count);
