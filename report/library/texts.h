/* Gives the public API what a writer would put on a stream. */
#pragma once

#include <stdio.h>

#include "auxc2c/auxc2c.h"
#include "base/error.h"

typedef bool text_writer(FILE *out, const void *subject, struct error *error);

/* Refuses NULL for `subject` or `text`. The caller frees the text, which is NULL on failure. */
enum auxc2c_status text_of_writer(text_writer *write, const void *subject, char **text,
                                  struct auxc2c_error *theirs);
