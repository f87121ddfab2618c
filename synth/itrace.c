#include "synth/itrace.h"

#include <string.h>

#include "base/limits.h"
#include "base/text.h"

enum {
    DEFAULT_PERIOD_NS = 100000,
    DEFAULT_CALLCHAIN_DEPTH = 16,
    DEFAULT_BRANCH_DEPTH = 64,
    SHOWN_TEXT_LIMIT = 200,
};

struct itrace_parser {
    const char *text, *at;
    struct itrace *itrace;
    struct error *error;
};

static bool mistake(const struct itrace_parser *parser, const char *where, const char *problem)
{
    struct buffer shown = {0};
    text_append_printable(&shown, parser->text, true);
    error_set(parser->error, ERROR_USAGE, "--itrace=%.*s: at position %zu, %s", SHOWN_TEXT_LIMIT,
              buffer_text(&shown), (size_t)(where - parser->text) + 1, problem);
    buffer_free(&shown);
    return false;
}

static bool at_digit(const struct itrace_parser *parser)
{
    return *parser->at >= '0' && *parser->at <= '9';
}

static void skip_separators(struct itrace_parser *parser)
{
    parser->at += strspn(parser->at, ", ");
}

static bool parse_number(struct itrace_parser *parser, uint64_t *number)
{
    const char *start = parser->at;
    for (*number = 0; at_digit(parser); parser->at++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *parser->at - '0', number))
            return mistake(parser, start, "the number is too large");
    }
    return true;
}

static bool parse_period(struct itrace_parser *parser)
{
    static const struct {
        const char *suffix;
        enum itrace_unit unit;
        uint64_t scale;
    } units[] = {
        {"i", ITRACE_INSTRUCTIONS, 1},       {"t", ITRACE_TICKS, 1},
        {"ms", ITRACE_NANOSECONDS, 1000000}, {"us", ITRACE_NANOSECONDS, 1000},
        {"ns", ITRACE_NANOSECONDS, 1},
    };
    struct itrace *itrace = parser->itrace;
    skip_separators(parser);
    if (!at_digit(parser))
        return true;
    const char *start = parser->at;
    if (!parse_number(parser, &itrace->period))
        return false;
    skip_separators(parser);
    itrace->unit = ITRACE_NANOSECONDS;
    if (!*parser->at)
        return true;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!text_starts_with(parser->at, units[i].suffix))
            continue;
        parser->at += strlen(units[i].suffix);
        itrace->unit = units[i].unit;
        return !__builtin_mul_overflow(itrace->period, units[i].scale, &itrace->period) ||
               mistake(parser, start, "the period is too large");
    }
    return mistake(parser, parser->at, "the period needs a unit: i, t, ms, us or ns");
}

static bool parse_depth(struct itrace_parser *parser, uint32_t *depth)
{
    skip_separators(parser);
    if (!at_digit(parser))
        return true;
    const char *start = parser->at;
    uint64_t number;
    if (!parse_number(parser, &number))
        return false;
    if (number < 1 || number > LIMIT_CALL_DEPTH)
        return mistake(parser, start, "the depth must be from 1 to 1024");
    *depth = (uint32_t)number;
    return true;
}

static bool parse_flags(struct itrace_parser *parser, uint32_t *on, uint32_t *off)
{
    for (skip_separators(parser); *parser->at == '+' || *parser->at == '-';
         skip_separators(parser)) {
        char flag = parser->at[1];
        if (flag < 'a' || flag > 'z')
            return mistake(parser, parser->at + 1, "a lower-case flag must follow the sign");
        *(*parser->at == '+' ? on : off) |= UINT32_C(1) << (flag - 'a');
        parser->at += 2;
    }
    return true;
}

static bool parse_argument(struct itrace_parser *parser, char letter)
{
    struct itrace *itrace = parser->itrace;
    switch (letter) {
    case 'i':
    case 'y':
        return parse_period(parser);
    case 'c':
    case 'r':
        itrace->letters |= itrace_bit('b');
        return true;
    case 'e':
        return parse_flags(parser, &itrace->error_flags_on, &itrace->error_flags_off);
    case 'd':
        return parse_flags(parser, &itrace->log_flags_on, &itrace->log_flags_off);
    case 'g':
    case 'G':
        return parse_depth(parser, &itrace->callchain_depth);
    case 'l':
    case 'L':
        return parse_depth(parser, &itrace->branch_depth);
    case 's':
        skip_separators(parser);
        if (!at_digit(parser))
            return mistake(parser, parser->at, "s needs the number of events to skip");
        return parse_number(parser, &itrace->skip);
    case 'q':
        itrace->quick++;
        return true;
    default:
        return true;
    }
}

static const char *default_text(enum itrace_use use)
{
    switch (use) {
    case ITRACE_FOR_SCRIPT:
        return "bcxwpoIefmtaM";
    case ITRACE_FOR_INJECT:
        return "iybxwpoIefmtaM";
    default:
        return "M";
    }
}

bool itrace_parse(const char *text, enum itrace_use use, struct itrace *itrace, struct error *error)
{
    *itrace = (struct itrace){
        .is_explicit = text && *text,
        .period = DEFAULT_PERIOD_NS,
        .unit = ITRACE_NANOSECONDS,
        .callchain_depth = DEFAULT_CALLCHAIN_DEPTH,
        .branch_depth = DEFAULT_BRANCH_DEPTH,
    };
    if (!itrace->is_explicit)
        text = default_text(use);
    struct itrace_parser parser = {.text = text, .at = text, .itrace = itrace, .error = error};
    for (skip_separators(&parser); *parser.at; skip_separators(&parser)) {
        char letter = *parser.at;
        if (!strchr(ITRACE_LETTERS, letter))
            return mistake(&parser, parser.at,
                           "the letter is unknown; the valid letters are " ITRACE_LETTERS);
        parser.at++;
        itrace->letters |= itrace_bit(letter);
        if (!parse_argument(&parser, letter))
            return false;
    }
    if (!itrace->is_explicit && use == ITRACE_FOR_SCRIPT) {
        itrace->period = 1;
        itrace->unit = ITRACE_INSTRUCTIONS;
    }
    return true;
}
