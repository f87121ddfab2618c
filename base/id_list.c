#include "base/id_list.h"

#include <ctype.h>
#include <stdlib.h>

static int order_ids(const void *a, const void *b)
{
    return compare_u64(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool take_id(const char **text, uint32_t limit, uint32_t *id)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    unsigned long long value = strtoull(*text, &end, 10);
    *text = end;
    *id = (uint32_t)value;
    return value < limit;
}

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool id_list_parse(id_list *list, const char *text, uint32_t limit)
{
    for (text = skip_space(text); *text; text = skip_space(text + (*text == ','))) {
        uint32_t first, last;
        if (!take_id(&text, limit, &first))
            return false;
        last = first;
        if (*text == '-' && (text++, !take_id(&text, limit, &last) || last < first))
            return false;
        /* Only repeats can make a list this long. */
        if (list->count > 2 * (size_t)limit)
            return false;
        for (uint32_t id = first; id <= last; id++)
            if (!VEC_PUSH(list, id))
                return false;
        text = skip_space(text);
    }
    id_list_normalise(list);
    return true;
}

void id_list_normalise(id_list *list)
{
    VEC_SORT(list, order_ids);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!kept || list->items[i] != list->items[kept - 1])
            list->items[kept++] = list->items[i];
    list->count = kept;
}

bool ids_contain(const uint32_t *ids, size_t count, uint32_t id)
{
    return count && bsearch(&id, ids, count, sizeof id, order_ids);
}

void ids_format(struct buffer *out, const uint32_t *ids, size_t count)
{
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && ids[last + 1] == ids[last] + 1)
            last++;
        buffer_printf(out, "%s%u", first ? "," : "", ids[first]);
        if (last > first)
            buffer_printf(out, "-%u", ids[last]);
    }
}
