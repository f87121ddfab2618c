/* What advice says differently in Go and Fortran, which have no way to align data. */
#pragma once

#include "base/buffer.h"
#include "c2c/advice/result.h"

/* Appends an edit of a variable or an array as code. False for other languages. */
bool declare_in_dialect(const struct edit *edit, struct buffer *code);
/* Another cure that a programmer of the language would think of first, or NULL. */
const char *dialect_alternative(const struct edit *edit);
