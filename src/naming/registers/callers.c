#include "naming/registers/callers.h"

#include "base/hash.h"
#include "naming/registers/linkage.h"

enum {
    MAX_CALLERS = 6,
    MAX_VERSIONS = 4,
    MAX_BRIDGE_SIZE = 16384,
};

/* Each caller may bring one more function with it, which the call chain left out. */
struct chain {
    struct activation items[2 * MAX_CALLERS + 1];
    size_t count;
};

/* The addresses in `module` that a branch in `from` may lead to. */
static size_t destinations(struct module *from, const struct link_target *target,
                           struct module *module, uint64_t *addresses)
{
    addresses[0] = target->address;
    if (from == module && target->address)
        return 1;
    return target->name ? linkage_exports(module, target->name, addresses, MAX_VERSIONS) : 0;
}

static bool leads_to(struct module *from, uint64_t pc, const struct routine *callee)
{
    struct link_target target;
    uint64_t addresses[MAX_VERSIONS];
    size_t count = linkage_branch_target(from, pc, &target)
                       ? destinations(from, &target, callee->module, addresses)
                       : 0;
    while (count--)
        if (addresses[count] == callee->start)
            return true;
    return false;
}

/* The one place where `routine` calls or jumps to `callee`, or 0. */
static uint64_t only_branch_to(const struct routine *routine, const struct routine *callee)
{
    uint64_t found = 0;
    struct insn insn;
    if (routine->end - routine->start > MAX_BRIDGE_SIZE)
        return 0;
    for (uint64_t pc = routine->start; pc < routine->end; pc += insn.length) {
        if (!code_region_decode(&routine->code, pc, &insn))
            return 0;
        bool stays = !insn.indirect && insn.target >= routine->start && insn.target < routine->end;
        if (insn.flow == FLOW_NEXT || stays || !leads_to(routine->module, pc, callee))
            continue;
        if (found)
            return 0;
        found = pc;
    }
    return found;
}

static void append(struct chain *chain, const struct routine *routine, uint64_t call)
{
    struct activation *callee = &chain->items[chain->count - 1];
    callee->caller = callee + 1;
    callee->call = call;
    chain->items[chain->count++] = (struct activation){.routine = routine};
}

/* A tail call leaves a function out of the chain, and so does one without a frame pointer. */
static bool append_bridge(struct chain *chain, struct module *from, uint64_t call)
{
    const struct routine *callee = chain->items[chain->count - 1].routine;
    struct link_target target;
    uint64_t addresses[MAX_VERSIONS];
    if (!linkage_branch_target(from, call, &target))
        return false;
    struct module *module = target.address ? from : callee->module;
    for (size_t count = destinations(from, &target, module, addresses); count--;) {
        const struct routine *between = routine_at(module, addresses[count]);
        uint64_t branch = between ? only_branch_to(between, callee) : 0;
        if (branch) {
            append(chain, between, branch);
            return true;
        }
    }
    return false;
}

/* `site` is the last byte of the call. A caller counts only if its call can be seen to lead here.
 */
static bool append_caller(struct chain *chain, struct site site)
{
    const struct routine *routine = routine_at(site.module, site.address);
    uint64_t call = site.address;
    struct insn insn;
    if (!routine)
        return false;
    while (call > routine->start && site.address - call < INSN_MAX_LENGTH &&
           !code_region_has(&routine->code, call))
        call--;
    if (!code_region_decode(&routine->code, call, &insn) || insn.flow != FLOW_CALL ||
        call + insn.length != site.address + 1)
        return false;
    if (!leads_to(site.module, call, chain->items[chain->count - 1].routine) &&
        !append_bridge(chain, site.module, call))
        return false;
    append(chain, routine, call);
    return true;
}

const struct walk_result *walk_of_query(struct namer *namer, const struct data_query *query,
                                        bool with_callers)
{
    struct site sites[MAX_CALLERS + 1];
    size_t count = 0, wanted = 1 + (with_callers ? min_u64(query->callers.count, MAX_CALLERS) : 0);
    uint64_t key = query->is_store;
    for (; count < wanted; count++) {
        uint64_t address = count ? query->callers.items[count - 1] - 1 : query->ip;
        if (!namer_site(namer, query->pid, query->time, address, &sites[count]))
            break;
        key = hash_u64(hash_combine(key, (uintptr_t)sites[count].module) + sites[count].address);
    }
    struct walk_entry *entry =
        count ? store_insert(&namer->store, &namer->walks, &key, NULL) : NULL;
    if (!entry || entry->result)
        return entry ? entry->result : NULL;
    struct chain chain = {.items = {{.routine = routine_at(sites[0].module, sites[0].address)}},
                          .count = 1};
    if (!chain.items[0].routine)
        return NULL;
    for (size_t i = 1; i < count && append_caller(&chain, sites[i]);)
        i++;
    return entry->result = walk_access(&chain.items[0], sites[0].address, query->is_store);
}
