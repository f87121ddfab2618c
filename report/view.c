#include "report/view.h"

uint64_t counts_sum(const struct counts *counts, uint64_t kinds)
{
    uint64_t sum = 0;
    for (; kinds; kinds &= kinds - 1)
        sum += counts->of[__builtin_ctzll(kinds)];
    return sum;
}

enum display view_display(const struct view *view)
{
    const struct counts *totals = &view->analysis->totals;
    if (view->display != DISPLAY_DEFAULT)
        return view->display;
    return counts_peer(totals) > counts_hitm(totals) ? DISPLAY_PEER : DISPLAY_TOTAL_HITM;
}

uint64_t view_metric(const struct view *view)
{
    static const uint64_t metrics[] = {
        [DISPLAY_TOTAL_HITM] = COUNTS_HITM,
        [DISPLAY_LOCAL_HITM] = BIT(COUNT_HITM_LOCAL),
        [DISPLAY_REMOTE_HITM] = BIT(COUNT_HITM_REMOTE),
        [DISPLAY_PEER] = COUNTS_PEER,
    };
    return metrics[view_display(view)];
}

bool view_has_levels(const struct view *view)
{
    const uint64_t without_level = BIT(COUNT_LOAD_NO_LEVEL) | BIT(COUNT_LOAD_NO_ADDRESS) |
                                   BIT(COUNT_STORE_NO_LEVEL) | BIT(COUNT_STORE_NO_ADDRESS);
    const struct counts *totals = &view->analysis->totals;
    return counts_sum(totals, BIT(COUNT_LOADS) | BIT(COUNT_STORES)) >
           counts_sum(totals, without_level);
}

unsigned view_name_width(const struct view *view)
{
    return view->full_symbols ? UINT32_MAX : 60;
}

size_t view_finding_count(const struct view *view, size_t usual)
{
    size_t limit = view->top ? view->top : view->show_all ? SIZE_MAX : usual;
    return min_u64(view->analysis->findings.count, limit);
}

const struct access *costliest_access(const struct line *line)
{
    const struct access *costliest = NULL;
    VEC_EACH (access, &line->accesses)
        if (!costliest || access->cost > costliest->cost)
            costliest = access;
    return costliest;
}
