#include "cli/options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/suggest.h"

struct parser {
    const struct command *command;
    char **next;
    void *values;
    struct error *error;
};

/* Whether a group before the option's own has its name, or else its letter. */
static bool is_taken(const struct command *command, const struct bound_option *option, bool letter)
{
    for (const struct option_group *group = command->groups; group != option->group; group++)
        for (const struct option_spec *spec = group->options; spec->name; spec++)
            if (letter ? spec->letter == option->spec->letter
                       : strcmp(spec->name, option->spec->name) == 0)
                return true;
    return false;
}

bool options_next(const struct command *command, struct bound_option *option)
{
    if (option->spec) {
        option->spec++;
    } else {
        option->group = command->groups;
        option->spec = option->group ? option->group->options : NULL;
    }
    while (option->spec) {
        if (!option->spec->name) {
            option->spec = (++option->group)->options;
        } else if (is_taken(command, option, false)) {
            option->spec++;
        } else {
            option->letter = is_taken(command, option, true) ? '\0' : option->spec->letter;
            return true;
        }
    }
    return false;
}

bool option_takes_value(const struct option_spec *spec)
{
    return spec->type != OPTION_FLAG && spec->type != OPTION_COUNT &&
           spec->type != OPTION_OPTIONAL_TEXT;
}

static bool store_seconds(const char *name, const char *text, double *seconds, struct error *error)
{
    char *end;
    *seconds = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "s") != 0) || !isfinite(*seconds) || *seconds < 0)
        return FAIL(error, ERROR_USAGE, "--%s takes seconds, such as 2.5, not '%s'", name, text);
    return true;
}

static bool store(const struct parser *parser, const struct bound_option *option, const char *text)
{
    const char *name = option->spec->name;
    void *value = (char *)parser->values + option->group->offset + option->spec->offset;
    struct text_list *list = value;
    switch (option->spec->type) {
    case OPTION_FLAG:
        *(bool *)value = true;
        return true;
    case OPTION_COUNT:
        ++*(unsigned *)value;
        return true;
    case OPTION_TEXT_LIST:
        if (list->count == COUNT_OF(list->items))
            return FAIL(parser->error, ERROR_USAGE, "--%s can be given at most %zu times", name,
                        list->count);
        list->items[list->count++] = text;
        return true;
    case OPTION_NUMBER:
        return text_to_u64(text, value) ||
               FAIL(parser->error, ERROR_USAGE, "--%s takes a whole number, not '%s'", name, text);
    case OPTION_SECONDS:
        return store_seconds(name, text, value, parser->error);
    default:
        *(const char **)value = text;
        return true;
    }
}

/* `attached` is the value if it came in the option's own word. */
static bool apply(struct parser *parser, const struct bound_option *option, const char *attached)
{
    if (attached || !option_takes_value(option->spec))
        return store(parser, option, attached ? attached : "");
    if (!*parser->next)
        return FAIL(parser->error, ERROR_USAGE, "--%s needs a value: %s", option->spec->name,
                    option->spec->value_name ? option->spec->value_name : "VALUE");
    return store(parser, option, *parser->next++);
}

static bool is_switch(const struct option_spec *spec)
{
    return spec->type == OPTION_FLAG || spec->type == OPTION_COUNT;
}

static bool parse_name(struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    struct suggestion suggestion = {.typed = word, .length = length};
    for (struct bound_option option = {0}; options_next(parser->command, &option);) {
        const char *name = option.spec->name;
        if (strncmp(name, word, length) != 0 || name[length]) {
            suggestion_consider(&suggestion, name);
            continue;
        }
        if (word[length] && is_switch(option.spec))
            return FAIL(parser->error, ERROR_USAGE, "--%s takes no value", name);
        return apply(parser, &option, word[length] ? word + length + 1 : NULL);
    }
    if (suggestion.best)
        return FAIL(parser->error, ERROR_USAGE, "unknown option --%.*s; did you mean --%s?",
                    (int)length, word, suggestion.best);
    return FAIL(parser->error, ERROR_USAGE, "unknown option --%.*s", (int)length, word);
}

static bool parse_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        struct bound_option option = {0};
        do {
            if (!options_next(parser->command, &option))
                return FAIL(parser->error, ERROR_USAGE, "unknown option -%c", *letters);
        } while (option.letter != *letters);
        if (!is_switch(option.spec))
            return apply(parser, &option, letters[1] ? letters + 1 : NULL);
        if (!apply(parser, &option, NULL))
            return false;
    }
    return true;
}

bool options_parse(const struct command *command, char **words, void *values, bool *wants_help,
                   struct error *error)
{
    struct parser parser = {command, words, values, error};
    char **operand = words;
    for (bool ended = false; *parser.next;) {
        char *word = *parser.next++;
        if (ended || word[0] != '-' || !word[1]) {
            if (!command->operands)
                return FAIL(error, ERROR_USAGE, "unexpected '%s'; name a recording with -i", word);
            *operand++ = word;
            ended = ended || command->runs_program;
        } else if (strcmp(word, "--") == 0) {
            ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            *wants_help = true;
            break;
        } else if (!(word[1] == '-' ? parse_name(&parser, word + 2)
                                    : parse_letters(&parser, word + 1))) {
            return false;
        }
    }
    *operand = NULL;
    return true;
}
