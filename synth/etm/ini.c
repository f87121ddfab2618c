#include "synth/etm/ini.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

static char *trim(char *text)
{
    static const char padding[] = " \t\"";
    text += strspn(text, padding);
    size_t size = strlen(text);
    while (size && strchr(padding, text[size - 1]))
        text[--size] = '\0';
    return text;
}

static char *cut_at(char *text, const char *stops)
{
    text[strcspn(text, stops)] = '\0';
    return trim(text);
}

bool ini_parse(char *text, ini_entries *entries)
{
    const char *section = "";
    for (char *line; (line = text_next_line(&text));) {
        line = cut_at(line, ";#");
        char *equals = strchr(line, '=');
        if (*line == '[') {
            section = cut_at(line + 1, "]");
        } else if (equals) {
            const char *value = trim(equals + 1);
            if (!VEC_PUSH(entries, (struct ini_entry){section, cut_at(line, "(="), value}))
                return false;
        }
    }
    return true;
}

const char *ini_value(const ini_entries *entries, const char *section, const char *key)
{
    VEC_EACH (entry, entries)
        if (strcasecmp(entry->section, section) == 0 && strcasecmp(entry->key, key) == 0)
            return entry->value;
    return NULL;
}

const char *ini_value_from(const ini_entries *entries, const struct ini_entry *first,
                           const char *key)
{
    const struct ini_entry *end = entries->items + entries->count;
    for (const struct ini_entry *entry = first; entry < end && entry->section == first->section;
         entry++)
        if (strcasecmp(entry->key, key) == 0)
            return entry->value;
    return NULL;
}

char *ini_next_item(char **list)
{
    for (char *item; (item = strsep(list, ","));) {
        item = trim(item);
        if (*item)
            return item;
    }
    return NULL;
}
