#include "report/json/json_builder.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool attach(json_object *parent, const char *key, json_object *value)
{
    const unsigned flags = JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT;
    return parent && (key ? json_object_object_add_ex(parent, key, value, flags)
                          : json_object_array_add(parent, value)) == 0;
}

static json_object *put(struct json_builder *builder, json_object *parent, const char *key,
                        json_object *value)
{
    if (value && attach(parent, key, value))
        return value;
    json_object_put(value);
    builder->failed = true;
    return NULL;
}

void put_null(struct json_builder *builder, json_object *parent, const char *key)
{
    builder->failed |= !attach(parent, key, NULL);
}

void put_bool(struct json_builder *builder, json_object *parent, const char *key, bool value)
{
    put(builder, parent, key, json_object_new_boolean(value));
}

void put_count(struct json_builder *builder, json_object *parent, const char *key, uint64_t value)
{
    put(builder, parent, key, json_object_new_uint64(value));
}

void put_hex(struct json_builder *builder, json_object *parent, const char *key, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, value);
    put(builder, parent, key, json_object_new_string(text));
}

void put_size(struct json_builder *builder, json_object *parent, const char *key, uint64_t value)
{
    if (value)
        put_count(builder, parent, key, value);
    else
        put_null(builder, parent, key);
}

void put_id(struct json_builder *builder, json_object *parent, const char *key, uint32_t id)
{
    if (id != UNKNOWN_ID)
        put_count(builder, parent, key, id);
    else
        put_null(builder, parent, key);
}

void put_real(struct json_builder *builder, json_object *parent, const char *key, double value)
{
    if (!isfinite(value) || value < 0) {
        put_null(builder, parent, key);
        return;
    }
    char text[32];
    snprintf(text, sizeof text, "%.9g", value);
    put(builder, parent, key, json_object_new_double_s(value, text));
}

static void put_scratch(struct json_builder *builder, json_object *parent, const char *key)
{
    builder->failed |= builder->scratch.failed;
    put(builder, parent, key, json_object_new_string(buffer_text(&builder->scratch)));
    buffer_truncate(&builder->scratch, 0);
}

void put_text(struct json_builder *builder, json_object *parent, const char *key, const char *text)
{
    if (!text) {
        put_null(builder, parent, key);
        return;
    }
    text_append_printable(&builder->scratch, text, false);
    put_scratch(builder, parent, key);
}

void put_lines(struct json_builder *builder, json_object *parent, const char *key, const char *text)
{
    if (!text) {
        put_null(builder, parent, key);
        return;
    }
    char *copy = strdup(text);
    builder->failed |= !copy;
    for (char *rest = copy; rest;) {
        text_append_printable(&builder->scratch, strsep(&rest, "\n"), false);
        buffer_puts(&builder->scratch, rest ? "\n" : "");
    }
    free(copy);
    put_scratch(builder, parent, key);
}

void put_verbatim(struct json_builder *builder, json_object *parent, const char *key,
                  const char *text)
{
    put(builder, parent, key, json_object_new_string(text));
}

json_object *put_object(struct json_builder *builder, json_object *parent, const char *key)
{
    return put(builder, parent, key, json_object_new_object());
}

json_object *put_array(struct json_builder *builder, json_object *parent, const char *key)
{
    return put(builder, parent, key, json_object_new_array_ext(4));
}

bool json_print_and_free(FILE *out, struct json_builder *builder, json_object *root,
                         struct error *error)
{
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    const char *text = builder->failed ? NULL : json_object_to_json_string_ext(root, style);
    bool ok = text || FAIL_MEMORY(error);
    if (ok)
        fprintf(out, "%s\n", text);
    json_object_put(root);
    buffer_free(&builder->scratch);
    return ok;
}
