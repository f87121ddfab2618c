/* Builds json-c values. A failed allocation sets `failed`, so a writer adds freely and checks once.
 */
#pragma once

#include <json.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

struct json_builder {
    struct buffer scratch;
    bool failed;
};

/* Each adds to an object under `key`, which must outlive it, or to an array if `key` is NULL. */
void put_null(struct json_builder *builder, json_object *parent, const char *key);
void put_bool(struct json_builder *builder, json_object *parent, const char *key, bool value);
void put_count(struct json_builder *builder, json_object *parent, const char *key, uint64_t value);
void put_hex(struct json_builder *builder, json_object *parent, const char *key, uint64_t value);
/* These give null for what is unknown: 0, UNKNOWN_ID, a negative number and NULL, in that order. */
void put_size(struct json_builder *builder, json_object *parent, const char *key, uint64_t value);
void put_id(struct json_builder *builder, json_object *parent, const char *key, uint32_t id);
void put_real(struct json_builder *builder, json_object *parent, const char *key, double value);
void put_text(struct json_builder *builder, json_object *parent, const char *key, const char *text);
/* put_text that keeps line breaks. */
void put_lines(struct json_builder *builder, json_object *parent, const char *key,
               const char *text);
/* For a file's own text, which must stay byte for byte what it is. */
void put_verbatim(struct json_builder *builder, json_object *parent, const char *key,
                  const char *text);
/* The new container belongs to `parent`. */
json_object *put_object(struct json_builder *builder, json_object *parent, const char *key);
json_object *put_array(struct json_builder *builder, json_object *parent, const char *key);

/* Prints the value indented, and frees it and the builder. */
bool json_print_and_free(FILE *out, struct json_builder *builder, json_object *root,
                         struct error *error);
