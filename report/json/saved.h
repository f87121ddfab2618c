/* Reads back what `report --json` wrote. */
#pragma once

#include "base/input_file.h"
#include "c2c/compare/digest.h"

bool starts_like_json(const char *path);
/* That, or text of any kind, of which digest_of_saved_report can say what is wrong. */
bool is_meant_as_saved_report(const char *path);
/* `digest` starts as zeros; free it either way. It keeps the input's name. */
bool digest_of_saved_report(const struct input_file *input, struct digest *digest,
                            struct error *error);
