/* The objects and code of Java and Python, by what the recorder read from their memory. */
#pragma once

#include "naming/namer.h"
#include "naming/types.h"

/* The reader of Java's classes. Its origins are their declarations. */
struct java_types {
    struct types common;
    struct table by_kind;
};

void java_types_init(struct java_types *types, struct name_store *store);
void java_types_free(struct java_types *types);

/* For any object that is not Python's. */
void java_name_data(struct java_types *types, const struct runtime_object *object,
                    const struct data_query *query, struct data_name *name);
/* Improves on what the DWARF of the interpreter gave, if anything. `object` may be NULL. */
void python_name_data(struct name_store *store, const struct runtime_object *object,
                      const struct data_query *query, struct data_name *name);
