/* The waits of two reports, side by side. */
#pragma once

#include "c2c/compare/diff.h"

/* Copies the strings. */
bool digest_add_wait(struct digest *digest, struct digest_wait wait, struct error *error);
bool digest_add_waits(struct digest *digest, wait_span waits, bool are_listed, struct error *error);

/* Fills `waits`, and may make the comparison inconclusive. False without memory. */
bool compare_waits(struct comparison *comparison);
