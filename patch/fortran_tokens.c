/* Fortran as tokens, in free or fixed form. Labels and the marks of continuation are left out. */
#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "patch/tokens.h"

enum {
    LABEL_COLUMNS = 5,
};

struct fortran_reader {
    struct token_list *list;
    uint32_t line, statement;
    bool continues; /* the line before ended in & */
    bool ok;
};

static bool is_in_name(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '$';
}

static const char *after_token(const char *at, enum token_kind *kind)
{
    const char *end = at + 1;
    if (is_in_name(*at)) {
        *kind = isdigit((uint8_t)*at) ? TOKEN_NUMBER : TOKEN_WORD;
        while (is_in_name(*end))
            end++;
        /* In "1.and.x" the dot is the operator's. */
        const char *fraction = end + 1;
        while (*kind == TOKEN_NUMBER && *end == '.' && is_in_name(*fraction))
            fraction++;
        return *kind == TOKEN_NUMBER && *end == '.' && *fraction != '.' ? fraction : end;
    }
    if (*at == '"' || *at == '\'') {
        *kind = TOKEN_STRING;
        for (char last = *at; *end && *end != *at && (*end != '\n' || last == '&'); end++)
            last = isspace((uint8_t)*end) ? last : *end;
        return end + (*end == *at);
    }
    *kind = TOKEN_MARK;
    for (const char *pair = "::===>/=<=>="; *pair; pair += 2)
        if (pair[0] == at[0] && pair[1] == at[1])
            return at + 2;
    return end;
}

static void push(struct fortran_reader *reader, const char *at, const char *end,
                 enum token_kind kind)
{
    const struct token *last = &reader->list->all.items[reader->list->all.count - 1];
    if (kind == TOKEN_NUMBER && last->directive != reader->statement)
        return;
    reader->ok &= VEC_PUSH(&reader->list->all, (struct token){.text = at,
                                                              .size = (uint32_t)(end - at),
                                                              .line = reader->line,
                                                              .kind = kind,
                                                              .directive = reader->statement});
}

/* Gives the end of the line. */
static const char *read_rest(struct fortran_reader *reader, const char *at)
{
    reader->continues = false;
    while (reader->ok && *at && *at != '\n' && *at != '!') {
        enum token_kind kind;
        const char *end = after_token(at, &kind);
        if (*at == '&')
            reader->continues = true;
        else if (*at == ';')
            reader->statement++;
        else if (!isspace((uint8_t)*at))
            push(reader, at, end, kind), reader->continues = false;
        for (; at < end; at++)
            reader->line += *at == '\n';
    }
    return at + strcspn(at, "\n");
}

static const char *read_line(struct fortran_reader *reader, const char *line, bool is_fixed)
{
    const char *at = line + strspn(line, " \t\r"), *sentinel = NULL;
    bool is_comment = *at == '!' ? !is_fixed || at != line + LABEL_COLUMNS
                                 : is_fixed && *line && strchr("cC*", *line);
    if (is_comment && at[1] == '$' && !strncasecmp(at + 2, "omp", 3))
        sentinel = at, at += strlen("!$omp");
    else if (is_comment && at[1] == '$' && (at[2] == ' ' || at[2] == '&'))
        at += strlen("!$");
    else if (is_comment || !*at || *at == '\n')
        return at + strcspn(at, "\n");
    bool continues = reader->continues;
    if (is_fixed && *line != '#') {
        continues = strcspn(line, "\t\r\n") > LABEL_COLUMNS && !strchr(" 0", line[LABEL_COLUMNS]);
        at = continues ? line + LABEL_COLUMNS + 1 : at;
    }
    reader->statement += !continues;
    if (sentinel && !continues)
        push(reader, sentinel + 1, sentinel + strlen("!$omp"), TOKEN_MARK);
    return read_rest(reader, at);
}

bool is_fixed_form(const char *path, const char *text)
{
    const char *dot = strrchr(path, '.');
    if (dot && strlen(dot) == 4 && isdigit((uint8_t)dot[2]))
        return dot[2] == '7';
    if (dot && strcmp(dot, ".inc") != 0 && strcmp(dot, ".fi") != 0 && strcmp(dot, ".h") != 0)
        return true;
    /* An included file may be in either form. */
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line != '\0') {
        size_t label = strspn(line, " 0123456789");
        bool is_comment = strchr("cC*", *line) && !isalpha((uint8_t)line[1]);
        if (label < LABEL_COLUMNS && !is_comment && !strchr("!#\t\r\n", line[label]))
            return false;
    }
    return true;
}

bool read_fortran_tokens(const char *text, bool is_fixed, struct token_list *list)
{
    struct fortran_reader reader = {.list = list, .line = 1, .ok = true};
    for (const char *at = text; reader.ok && *at; reader.line++) {
        at = read_line(&reader, at, is_fixed);
        at += *at != '\0';
    }
    return reader.ok;
}
