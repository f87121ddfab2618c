/* The parts of a profile, each written onto a page. A `put_` function does not end its line. */
#pragma once

#include "pipeline/profile/memory.h"
#include "report/page/page.h"

enum {
    PERCENT_WIDTH = 7,
};

/* Blank for no cost. */
void put_percent(struct page *page, uint64_t cost, uint64_t whole);
/* "flush, server" */
const char *say_function(struct buffer *out, const struct function_name *name);

/* What was counted, or why nothing was. */
const char *say_profile(struct buffer *out, const struct profile *profile);
void show_function_titles(struct page *page, const struct profile *profile, bool by_total);
void put_function(struct page *page, const struct profile *profile,
                  const struct profile_function *function);
void put_call(struct page *page, const struct profile *profile, const struct profile_call *call,
              const char *relation);
/* A heading, and callers and callees in at most `rows` lines. */
void show_calls(struct page *page, const struct profile *profile,
                const struct profile_function *function, size_t rows);

const char *say_memory_profile(struct buffer *out, const struct memory_profile *profile);
void put_memory_titles(struct page *page, const char *subject, const char *second);
const char *served_label(enum served served);
void put_level(struct page *page, const struct memory_cost *levels, enum served served,
               uint64_t whole);
void show_levels(struct page *page, const struct memory_cost *levels, uint64_t whole);
/* `part` is its sum, or one of its levels. */
void put_data(struct page *page, const struct memory_profile *profile,
              const struct memory_data *data, const struct memory_cost *part);
