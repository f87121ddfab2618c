/* Go's names, which start with the path of their package: "sync/atomic.(*Int64).Add". */
#pragma once

#include "base/buffer.h"

/* The length of the package's path at the start of a name; 0 if it has none, as "[]int" has. */
size_t go_package_length(const char *name);
/* Whether it is of the standard library, the runtime included. Accepts NULL. */
bool is_go_library(const char *name);
/* Whether it is of the runtime itself. Accepts NULL. */
bool is_go_runtime(const char *name);
/* Whether a record's fields mean nothing to the user. Those of the runtime's own state do. */
bool is_go_opaque(const char *type_name);
/* The types of sync and sync/atomic that have no parts worth a name. */
bool is_go_primitive(const char *type_name);
/* Appends text with its types as the source of `package` writes them. */
void go_append_source(struct buffer *out, const char *text, const char *package);
