#include "collect/capture/kernel_symbols.h"

#include <string.h>

#include "base/search.h"

/* Modules and BPF programs come and go. */
#define FRESH_NS (600 * UINT64_C(1000000000))

struct listed_symbol {
    uint64_t address;
    size_t text; /* where its type, its name and its module's are, the last two with a NUL each */
};

static bool add_symbol(void *context, const struct kallsyms_line *symbol)
{
    struct kernel_symbols *symbols = context;
    struct buffer *texts = &symbols->texts;
    if (!symbol->address || symbol->name[0] == '$')
        return true;
    texts->failed |=
        !VEC_PUSH(&symbols->list, (struct listed_symbol){symbol->address, texts->size});
    buffer_u8(texts, (uint8_t)symbol->type);
    buffer_append(texts, symbol->name, strlen(symbol->name) + 1);
    buffer_puts(texts, symbol->module ? symbol->module : "");
    buffer_u8(texts, 0);
    return !texts->failed;
}

static int by_address_and_order(const void *left, const void *right)
{
    const struct listed_symbol *a = left, *b = right;
    return a->address != b->address ? compare_u64(a->address, b->address)
                                    : compare_u64(a->text, b->text);
}

bool kernel_symbols_refresh(struct kernel_symbols *symbols, const struct system *system)
{
    if (symbols->read_at && monotonic_now() - symbols->read_at < FRESH_NS)
        return true;
    symbols->read_at = monotonic_now();
    symbols->list.count = 0;
    buffer_truncate(&symbols->texts, 0);
    kernel_each_symbol(system, add_symbol, symbols);
    VEC_SORT(&symbols->list, by_address_and_order);
    return !symbols->texts.failed;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    VEC_FREE(&symbols->list);
    buffer_free(&symbols->texts);
}

static void give(const struct kernel_symbols *symbols, size_t first, size_t end, symbol_taker *take,
                 void *context)
{
    for (size_t i = first; i < end; i++) {
        const char *text = symbols->texts.bytes + symbols->list.items[i].text;
        const char *module = text + strlen(text) + 1;
        take(context, &(struct kallsyms_line){symbols->list.items[i].address, text[0], text + 1,
                                              *module ? module : NULL});
    }
}

void kernel_symbols_all(const struct kernel_symbols *symbols, symbol_taker *take, void *context)
{
    give(symbols, 0, symbols->list.count, take, context);
}

void kernel_symbols_around(const struct kernel_symbols *symbols, uint64_t address,
                           symbol_taker *take, void *context)
{
    const struct listed_symbol *list = symbols->list.items;
    size_t above = 0, first = 0;
    SEARCH_PAST(above, symbols->list.count, list[above].address <= address);
    SEARCH_PAST(first, above, list[first].address < list[above - 1].address);
    give(symbols, first, min_u64(above + 1, symbols->list.count), take, context);
}
