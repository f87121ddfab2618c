/* The .ini files of a snapshot. Keys may repeat, and keep their order. */
#pragma once

#include "base/vec.h"

struct ini_entry {
    const char *section; /* one pointer for all entries under one heading */
    const char *key, *value;
};

typedef VEC(struct ini_entry) ini_entries;

/* Cuts `text` in place. A key loses what follows it in brackets. False without memory. */
bool ini_parse(char *text, ini_entries *entries);
/* The first such value, whatever the case of the names; NULL if there is none. */
const char *ini_value(const ini_entries *entries, const char *section, const char *key);
/* Likewise, from `first` to the end of its section. */
const char *ini_value_from(const ini_entries *entries, const struct ini_entry *first,
                           const char *key);
/* Takes the next item of a list with commas, in place; NULL at the end. */
char *ini_next_item(char **list);
