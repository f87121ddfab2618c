#include "naming/registers/callers.h"

#include "base/hash.h"
#include "naming/registers/linkage.h"

enum {
    MAX_CALLERS = 8,
    MAX_VERSIONS = 4,
    MAX_LEFT_OUT = 3,     /* functions between two of a call chain */
    ROUTE_BUDGET = 20000, /* instructions */
};

struct activation_chain {
    struct activation items[(MAX_LEFT_OUT + 1) * MAX_CALLERS + 1];
    size_t count;
};

/* The branches from a call to the function that was running, innermost first. */
struct tail_call_route {
    const struct routine *routines[MAX_LEFT_OUT + 1];
    uint64_t branches[MAX_LEFT_OUT + 1];
    size_t count;
};

struct caller_search {
    const struct routine *callee;
    unsigned budget;
    bool is_ambiguous;
};

static bool find_route(struct caller_search *search, const struct routine *from, uint64_t pc,
                       unsigned left_out, struct tail_call_route *route);

/*
 * A function that makes a tail call is missing from the call chain. So is the caller of one that
 * keeps no frame pointer, if frame pointers made the chain.
 */
static bool find_route_through(struct caller_search *search, const struct routine *routine,
                               unsigned left_out, struct tail_call_route *route)
{
    struct insn insn;
    struct tail_call_route other;
    bool is_found = false;
    for (uint64_t pc = routine->start;
         pc < routine->end && code_region_decode(&routine->code, pc, &insn); pc += insn.length) {
        if (!search->budget || search->is_ambiguous) {
            search->is_ambiguous = true;
            return false;
        }
        search->budget--;
        bool stays = !insn.indirect && insn.target >= routine->start && insn.target < routine->end;
        if (insn.flow == FLOW_NEXT || stays || (insn.flow == FLOW_CALL && left_out > 1) ||
            !find_route(search, routine, pc, left_out, is_found ? &other : route))
            continue;
        search->is_ambiguous |= is_found;
        is_found = true;
    }
    return is_found;
}

static bool find_route(struct caller_search *search, const struct routine *from, uint64_t pc,
                       unsigned left_out, struct tail_call_route *route)
{
    struct link_target target;
    if (!linkage_branch_target(from->module, pc, &target))
        return false;
    struct module *module = target.address ? from->module : search->callee->module;
    uint64_t addresses[MAX_VERSIONS] = {target.address};
    size_t count = target.address ? 1
                   : target.name  ? linkage_exports(module, target.name, addresses, MAX_VERSIONS)
                                  : 0;
    bool is_found = false;
    for (size_t i = 0; i < count; i++)
        is_found |= module == search->callee->module && addresses[i] == search->callee->start;
    route->count = 0;
    for (size_t i = 0; i < count && !is_found && left_out < MAX_LEFT_OUT; i++) {
        const struct routine *between = routine_at(module, addresses[i]);
        is_found = between && between->start == addresses[i] &&
                   find_route_through(search, between, left_out + 1, route);
    }
    if (is_found) {
        route->routines[route->count] = from;
        route->branches[route->count++] = pc;
    }
    return is_found;
}

static void append_route(struct activation_chain *chain, const struct tail_call_route *route)
{
    for (size_t i = 0; i < route->count; i++) {
        struct activation *callee = &chain->items[chain->count - 1];
        callee->caller = callee + 1;
        callee->call = route->branches[i];
        chain->items[chain->count++] = (struct activation){.routine = route->routines[i]};
    }
}

/* These do their work in a function that a stripped C library has no name for, and jump there. */
static void append_lock_entry(struct activation_chain *chain)
{
    static const char *const entries[] = {"pthread_mutex_unlock", "pthread_mutex_lock", "sem_wait"};
    const struct routine *callee = chain->items[0].routine;
    for (size_t i = 0; i < COUNT_OF(entries) && chain->count == 1; i++) {
        struct caller_search search = {callee, ROUTE_BUDGET, false};
        struct tail_call_route route;
        uint64_t address;
        const struct routine *entry = linkage_exports(callee->module, entries[i], &address, 1)
                                          ? routine_at(callee->module, address)
                                          : NULL;
        if (entry && find_route_through(&search, entry, MAX_LEFT_OUT, &route) &&
            !search.is_ambiguous)
            append_route(chain, &route);
    }
}

/* `site` is the last byte of the call. A caller counts only if its call can be seen to lead here.
 */
static bool append_caller(struct activation_chain *chain, struct site site)
{
    const struct routine *routine = routine_at(site.module, site.address);
    uint64_t call = routine ? routine_instruction_at(routine, site.address) : 0;
    struct insn insn;
    if (!routine || !code_region_decode(&routine->code, call, &insn) || insn.flow != FLOW_CALL ||
        call + insn.length != site.address + 1)
        return false;
    struct caller_search search = {chain->items[chain->count - 1].routine, ROUTE_BUDGET, false};
    struct tail_call_route route;
    if (!find_route(&search, routine, call, 0, &route) || search.is_ambiguous)
        return false;
    append_route(chain, &route);
    return true;
}

const struct walk_result *walk_of_query(struct namer *namer, const struct data_query *query,
                                        bool with_callers)
{
    struct site sites[MAX_CALLERS + 1];
    size_t count = 0, wanted = 1 + (with_callers ? min_u64(query->callers.count, MAX_CALLERS) : 0);
    uint64_t key =
        query->form == QUERY_ACCESS ? query->is_store : BIT(32 + query->form) | query->size;
    for (; count < wanted; count++) {
        uint64_t address = count ? query->callers.items[count - 1] - 1 : query->ip;
        if (!namer_site(namer, query->pid, query->time, address, &sites[count]))
            break;
        key = hash_u64(hash_combine(key, (uintptr_t)sites[count].module) + sites[count].address);
    }
    struct walk_entry *entry =
        count ? store_insert(&namer->modules->store, &namer->modules->walks, &key, NULL) : NULL;
    if (!entry || entry->result)
        return entry ? entry->result : NULL;
    struct activation_chain chain = {
        .items = {{.routine = routine_at(sites[0].module, sites[0].address)}}, .count = 1};
    if (!chain.items[0].routine)
        return NULL;
    for (size_t i = 1; i < count && append_caller(&chain, sites[i]);)
        i++;
    const struct routine *routine = chain.items[0].routine;
    if (query->form != QUERY_ACCESS) {
        uint64_t pc = query->form == QUERY_PARAMETER
                          ? routine->start
                          : routine_instruction_at(routine, sites[0].address);
        return entry->result = walk_argument(&chain.items[0], pc, (uint16_t)query->size);
    }
    if (!routine->symbol && sites[0].module->is_library)
        append_lock_entry(&chain);
    return entry->result = walk_access(&chain.items[0], sites[0].address, query->is_store);
}
