#include "synth/timer/path.h"

#include <string.h>

static bool has_ip(const struct insn_path *path, size_t first, size_t end, uint64_t ip)
{
    for (size_t i = first; i < end; i++)
        if (path->items[i].ip == ip)
            return true;
    return false;
}

bool path_decode(struct path_code *code, uint64_t ip, struct path_insn *item)
{
    struct remembered_insn *slot = &code->remembered[ip / 2 % REMEMBERED_INSNS];
    if (slot->identity == code->identity && slot->item.ip == ip &&
        code_region_has(&code->region, ip)) {
        *item = slot->item;
        return true;
    }
    item->ip = ip;
    if (!code_region_decode(&code->region, ip, &item->insn))
        return false;
    *slot = (struct remembered_insn){code->identity, *item};
    return true;
}

void path_start(struct insn_path *path, struct path_code *code, uint64_t ip)
{
    path->first = path->end = PATH_TICK;
    path->starts_a_case = false;
    while (path->end < COUNT_OF(path->items) && !has_ip(path, PATH_TICK, path->end, ip)) {
        struct path_insn *item = &path->items[path->end];
        if (!path_decode(code, ip, item))
            return;
        path->end++;
        if (item->insn.flow == FLOW_NEXT)
            ip += item->insn.length;
        else if (item->insn.flow == FLOW_JUMP && !item->insn.indirect)
            ip = item->insn.target;
        else
            return;
    }
}

void path_arrive_from(struct insn_path *path, struct path_code *code, uint64_t previous,
                      size_t most)
{
    path->first = PATH_TICK;
    path->starts_a_case = false;
    while (PATH_TICK - path->first < most && !has_ip(path, path->first, PATH_TICK, previous)) {
        struct path_insn *item = &path->items[path->first - 1];
        if (!path_decode(code, previous, item) || item->insn.flow == FLOW_CALL ||
            item->insn.flow == FLOW_SYSTEM)
            return;
        path->first--;
        struct predecessors before;
        code_region_predecessors(&code->region, previous, &before);
        path->starts_a_case = before.count == 0 && previous != code->region.start;
        if (before.count != 1 || before.has_others)
            return;
        previous = before.addresses[0];
    }
}

/* A jump reads only a table that never changes. */
static bool touches_data(const struct insn *insn)
{
    return insn->access_count && insn->flow != FLOW_JUMP &&
           !(insn->accesses[0].implicit && insn->access_count == 1);
}

static bool only_stores(const struct insn *insn)
{
    return touches_data(insn) && !insn->accesses[0].reads;
}

size_t path_last_retired_access(const struct insn_path *path)
{
    size_t last = PATH_TICK - 1;
    if (last < path->first)
        return 0;
    /* x86 fuses a compare with the branch after it, and they retire as one. */
    if (path->items[last].insn.flow == FLOW_CONDITIONAL && last > path->first &&
        path->items[last - 1].insn.comparison.bits)
        last--;
    return touches_data(&path->items[last].insn) ? last : 0;
}

static bool is_at_store(const struct insn_path *path, size_t retired)
{
    const struct insn *next = &path->items[PATH_TICK].insn;
    return (touches_data(next) && next->accesses[0].writes) ||
           (retired && path->items[retired].insn.accesses[0].writes);
}

static bool is_at_fence(const struct insn_path *path)
{
    return path->items[PATH_TICK].insn.is_fence ||
           (path->first < PATH_TICK && path->items[PATH_TICK - 1].insn.is_fence);
}

/*
 * An x86 core lets the oldest instruction finish before it takes an interrupt, so the tick lands
 * just after the load or atomic that waited. An Arm core may also abandon that instruction, and the
 * tick lands on it. A plain store does not wait for its line: it fills the store queue, which holds
 * up whichever store comes next, even one to the stack, or a fence.
 */
void path_blame(const struct insn_path *path, enum arch arch, uint64_t is_private, uint8_t *weights)
{
    memset(weights, 0, PATH_CAPACITY);
    const struct insn *next = &path->items[PATH_TICK].insn;
    size_t retired = path_last_retired_access(path);
    bool blames_retired = retired && !(is_private & BIT(retired));
    bool at_fence = is_at_fence(path);
    bool blames_next =
        !at_fence && touches_data(next) && !(is_private & BIT(PATH_TICK)) &&
        (arch == ARCH_AARCH64 || next->repeats || (only_stores(next) && !blames_retired));
    weights[retired] = blames_retired;
    weights[PATH_TICK] = blames_next;
    if (blames_retired || blames_next)
        return;
    bool found = false;
    if (at_fence || is_at_store(path, retired)) {
        for (size_t i = path->first; i < (at_fence ? PATH_TICK : path->end); i++) {
            weights[i] = only_stores(&path->items[i].insn) && !(is_private & BIT(i));
            found |= weights[i];
        }
    }
    if (retired && !found)
        weights[retired] = 1;
}
