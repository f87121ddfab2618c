/* The parts of a profile in JSON. Each adds its keys to an object. */
#pragma once

#include "pipeline/profile/memory.h"
#include "report/json/json_builder.h"

/* `profile_basis` and `memory`. Either profile may be NULL. */
void json_profile_head(struct json_builder *b, json_object *to, const struct profile *profile,
                       const struct memory_profile *memory, size_t limit);
void json_profile_function(struct json_builder *b, json_object *to, const struct profile *profile,
                           const struct profile_function *function);
