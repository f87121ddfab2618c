/* A remedy for false sharing, in words and as code. */
#pragma once

#include "c2c/advice/remedy.h"

/* Also sets the advice's `extra_bytes`. */
void propose(const struct remedy *remedy, struct buffer *text, struct buffer *code,
             struct advice *advice);
/* For a remedy without edits, as nothing is known of the data's types. */
void propose_without_types(const struct remedy *remedy, struct buffer *text);
