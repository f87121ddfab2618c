#include "symbols/kernel/kallsyms.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

/* The list gives no sizes. These bound a symbol that is the last of its stretch. */
#define LARGEST_KERNEL_SYMBOL (UINT64_C(16) << 20)
#define LARGEST_MODULE_SYMBOL (UINT64_C(64) << 10)

enum {
    RANK_MODULE = 2, /* added to the rank, which is 0 for a global symbol and 1 for a local one */
};

bool kallsyms_parse_line(char *line, struct kallsyms_line *symbol)
{
    char *at;
    *symbol = (struct kallsyms_line){.address = strtoull(line, &at, 16)};
    if (at == line || !isblank((unsigned char)*at))
        return false;
    at += strspn(at, " \t");
    symbol->type = *at;
    if (!*at || !isblank((unsigned char)at[1]))
        return false;
    at += 1 + strspn(at + 1, " \t");
    char *end = at + strcspn(at, " \t\n"), *module = strchr(end, '[');
    if (module)
        module[strcspn(module, " \t\n")] = '\0';
    *end = '\0';
    symbol->name = at;
    symbol->module = module;
    return *at;
}

/* These end the symbol before them, and name nothing themselves. */
static bool is_end_marker(const char *name)
{
    return strcmp(name, "_etext") == 0 || strcmp(name, "_edata") == 0 ||
           strcmp(name, "_end") == 0 || strcmp(name, "__bss_stop") == 0 ||
           strcmp(name, "_einittext") == 0;
}

bool kallsyms_parse(char *text, const char *anchor, uint64_t anchor_address,
                    struct symbol_table *table)
{
    uint64_t slide = 0;
    for (char *line; (line = text_next_line(&text));) {
        struct kallsyms_line symbol;
        /* A dollar marks Arm code or data. */
        if (!kallsyms_parse_line(line, &symbol) || !symbol.address || symbol.name[0] == '$')
            continue;
        if (anchor_address && !symbol.module && strcmp(symbol.name, anchor) == 0)
            slide = anchor_address - symbol.address;
        if (toupper((unsigned char)symbol.type) == 'A' && symbol.address >= PER_CPU_OFFSETS)
            continue;
        struct symbol_entry entry = {
            .name = arena_strdup(&table->names, symbol.name),
            .start = symbol.address,
            .rank =
                (uint8_t)((symbol.module ? RANK_MODULE : 0) + !isupper((unsigned char)symbol.type)),
            .is_code = strchr("tTwW", symbol.type) != NULL,
        };
        if (!entry.name || !VEC_PUSH(&table->entries, entry))
            return false;
    }
    size_t kept = 0;
    VEC_EACH (entry, &table->entries) {
        bool in_module = entry->rank >= RANK_MODULE;
        if (in_module && slide)
            continue;
        entry->start += entry->start < PER_CPU_OFFSETS ? 0 : slide;
        uint64_t largest = in_module ? LARGEST_MODULE_SYMBOL : LARGEST_KERNEL_SYMBOL;
        entry->limit = add_saturating(entry->start, is_end_marker(entry->name) ? 0 : largest);
        table->entries.items[kept++] = *entry;
    }
    table->entries.count = kept;
    return true;
}

bool kallsyms_has_addresses(const char *text)
{
    for (const char *line = text; *line; line += strcspn(line, "\r\n")) {
        line += strspn(line, " \t\r\n\xef\xbb\xbf");
        size_t digits = strspn(line, "0123456789abcdefABCDEF");
        if (digits >= 8 && strspn(line, "0") < digits && isblank((unsigned char)line[digits]))
            return true;
    }
    return false;
}
