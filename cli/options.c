#include "cli/options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/perf_flags.h"
#include "cli/suggest.h"

/* In nanoseconds, this still fits 64 bits. */
#define MOST_SECONDS 1e9

struct parser {
    const struct command *command;
    char **next;
    void *values;
    struct error *error;
    bool is_past_dashes;
    char flag[64]; /* the latest, as it was typed */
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

bool option_names_file(const struct option_spec *spec)
{
    return spec->type >= OPTION_PATH;
}

void *option_value(const struct bound_option *option, void *values)
{
    return (char *)values + option->group->offset + option->spec->offset;
}

/* In seconds; 0 if it is no unit. */
static double unit_of_time(const char *text, size_t length)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1},    {"sec", 1},
                 {"m", 60},    {"min", 60},  {"h", 3600}, {"d", 86400}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(text, units[i].name, length) == 0)
            return units[i].seconds;
    return 0;
}

/* "2.5", "100ms" or "1h30m". */
static bool parse_seconds(const char *text, double *seconds)
{
    const char *at = text;
    *seconds = 0;
    do {
        char *end;
        double number = strtod(at, &end);
        size_t length = strcspn(end, "0123456789.");
        double unit = at == text && !*end ? 1 : unit_of_time(end, length);
        if (end == at || !(number >= 0) || unit == 0)
            return false;
        *seconds += number * unit;
        at = end + length;
    } while (*at);
    return *seconds <= MOST_SECONDS;
}

static bool store_seconds(const struct option_spec *spec, const char *text, double *seconds,
                          struct error *error)
{
    if (!parse_seconds(text, seconds))
        return FAIL(error, ERROR_USAGE,
                    "--%s takes seconds, such as 2.5, or a time such as 100ms or 1m, not '%s'",
                    spec->name, text);
    return *seconds > 0 || spec->type != OPTION_DURATION ||
           FAIL(error, ERROR_USAGE, "--%s takes a time above 0; for no limit, leave it out",
                spec->name);
}

static bool store_number(const struct option_spec *spec, const char *text, uint64_t *number,
                         struct error *error)
{
    if (spec->type == OPTION_NUMBER_OR_MAX && strcmp(text, "max") == 0)
        *number = UINT64_MAX;
    else if (!text_to_u64(text, number))
        return FAIL(error, ERROR_USAGE, "--%s takes a whole number, not '%s'", spec->name, text);
    return *number || spec->type == OPTION_ANY_NUMBER ||
           FAIL(error, ERROR_USAGE, "--%s takes a number from 1; for the default, leave it out",
                spec->name);
}

static bool has_room(const struct option_spec *spec, size_t count, struct error *error)
{
    return count < MOST_REPEATS ||
           FAIL(error, ERROR_USAGE, "--%s can be given at most %d times", spec->name, MOST_REPEATS);
}

static bool store(const struct parser *parser, const struct bound_option *option, const char *text)
{
    const struct option_spec *spec = option->spec;
    void *value = option_value(option, parser->values);
    struct text_list *list = value;
    struct text_files *files = value;
    switch (spec->type) {
    case OPTION_FLAG:
        *(bool *)value = true;
        return true;
    case OPTION_COUNT:
        ++*(unsigned *)value;
        return true;
    case OPTION_TEXT_LIST:
        if (!has_room(spec, list->count, parser->error))
            return false;
        list->items[list->count++] = text;
        return true;
    case OPTION_TEXT_FILES:
        if (!has_room(spec, files->count, parser->error))
            return false;
        files->items[files->count++].path = text;
        return true;
    case OPTION_NUMBER:
    case OPTION_NUMBER_OR_MAX:
    case OPTION_ANY_NUMBER:
        return store_number(spec, text, value, parser->error);
    case OPTION_SECONDS:
    case OPTION_DURATION:
        return store_seconds(spec, text, value, parser->error);
    default:
        *(const char **)value = text;
        return true;
    }
}

static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

/* Whether `word`, up to a comma, is among the choices "a|b|c". */
static bool is_choice(const char *choices, const char *word)
{
    size_t length = strcspn(word, ",");
    for (size_t own; *choices; choices += own + (choices[own] == '|')) {
        own = strcspn(choices, "|");
        if (own == length && memcmp(choices, word, length) == 0)
            return true;
    }
    return false;
}

/* An optional value may stand as a word of its own where it cannot be meant as an operand. */
static bool next_is_optional_value(const struct parser *parser, const struct option_spec *spec)
{
    uint64_t number;
    const char *word = *parser->next;
    return spec->type == OPTION_OPTIONAL_TEXT && word && word[0] != '-' &&
           (!parser->command->operands || text_to_u64(word, &number) ||
            (strchr(spec->value_name, '|') && is_choice(spec->value_name, word)));
}

/* `attached` is the value if it came in the option's own word. */
static bool apply(struct parser *parser, const struct bound_option *option, const char *attached)
{
    const struct option_spec *spec = option->spec;
    if (!attached && next_is_optional_value(parser, spec))
        attached = *parser->next++;
    if (!option_takes_value(spec))
        return store(parser, option, attached ? attached : "");
    const char *text = attached ? attached : *parser->next;
    const char *value_name = spec->value_name ? spec->value_name : "VALUE";
    /* An empty item adds nothing to a list; to script, it is a list of no fields. */
    if (!text || (!*text && spec->type != OPTION_TEXT_LIST))
        return FAIL(parser->error, ERROR_USAGE, "--%s needs a value: %s", spec->name, value_name);
    /* In a list, as of script's fields, a dash takes an item away. */
    if (!attached && looks_like_option(text) && (spec->type != OPTION_TEXT_LIST || text[1] == '-'))
        return FAIL(parser->error, ERROR_USAGE,
                    "--%s needs a value, %s, before %s; if that is the value, write --%s=%s",
                    spec->name, value_name, text, spec->name, text);
    parser->next += !attached;
    return store(parser, option, text);
}

static bool is_switch(const struct option_spec *spec)
{
    return spec->type == OPTION_FLAG || spec->type == OPTION_COUNT;
}

static bool parse_name(struct parser *parser, const char *word)
{
    size_t length = strcspn(word, "=");
    snprintf(parser->flag, sizeof parser->flag, "--%.*s", (int)length, word);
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
        snprintf(parser->flag, sizeof parser->flag, "-%c", *letters);
        /* There perf c2c passes them on to perf record, which reads them otherwise. */
        if (parser->is_past_dashes && strchr("uk", *letters))
            return FAIL(parser->error, ERROR_USAGE, "-%c must come before --", *letters);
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

/* Adds the way to do it here, if the flag that was refused is one of perf's. */
static bool refuse(const struct parser *parser)
{
    struct error *error = parser->error;
    const char *advice = perf_flag_advice(parser->command->name, parser->flag);
    if (advice && text_starts_with(error->message, "unknown option"))
        error_set(error, ERROR_USAGE, "perf's %s is absent: %s", parser->flag, advice);
    else if (advice)
        error_set(error, ERROR_USAGE, "%s; unlike in perf, %s", error->message, advice);
    return false;
}

bool options_parse(const struct command *command, char **words, void *values, bool *wants_help,
                   struct error *error)
{
    struct parser parser = {.command = command, .next = words, .values = values, .error = error};
    char **operand = words;
    for (bool ended = false; *parser.next;) {
        char *word = *parser.next++;
        if (ended || word[0] != '-' || !word[1]) {
            if (!command->operands)
                return FAIL(error, ERROR_USAGE, "unexpected '%s'; name a recording with -i", word);
            *operand++ = word;
            ended = ended || command->runs_program;
        } else if (strcmp(word, "--") == 0) {
            parser.is_past_dashes = true;
            /* perf c2c takes the options of perf record there. */
            ended = !command->runs_program || !*parser.next || !looks_like_option(*parser.next);
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            *wants_help = true;
            break;
        } else if (!(word[1] == '-' ? parse_name(&parser, word + 2)
                                    : parse_letters(&parser, word + 1))) {
            return refuse(&parser);
        }
    }
    *operand = NULL;
    return true;
}
