/* Walks back from an instruction, and counts the locks that are released and taken on the way. */
#include "naming/sections.h"

#include <stdlib.h>

#include "base/hash.h"
#include "naming/lock_code.h"
#include "naming/namer_state.h"
#include "naming/registers/linkage.h"
#include "naming/registers/walk.h"
#include "naming/vocabulary.h"

enum {
    MOST_STEPS = 20000,
    MOST_NESTED = 3,
    /* From a branch to the call of a slow path: a few moves, for its arguments. */
    SLOW_PATH_LENGTH = 8,
};

struct step {
    uint64_t pc;
    unsigned released; /* locks, between here and the instruction, that are not accounted for */
    uint64_t last;     /* the call that was counted last; several branches may lead to one */
};

struct section_walk {
    const struct routine *routine;
    uint8_t *seen; /* for each byte, a bit for each count of `released` */
    VEC(struct step) steps;
};

static const char *callee_of(struct module *module, uint64_t pc)
{
    struct link_target target;
    struct symbol symbol;
    if (!linkage_branch_target(module, pc, &target))
        return NULL;
    if (!target.name && binary_symbol(module->binary, target.address, &symbol))
        target.name = symbol.name;
    return target.name ? demangle(module->store, target.name) : NULL;
}

const char *namer_callee(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip)
{
    struct site site;
    const struct routine *routine =
        namer_site(namer, pid, time, ip, &site) ? routine_at(site.module, site.address) : NULL;
    return routine ? callee_of(site.module, routine_instruction_at(routine, site.address)) : NULL;
}

/* The call of a lock's slow path that the code at `pc` runs straight into; or 0. */
static uint64_t slow_path_at(const struct routine *routine, uint64_t pc,
                             struct lock_function *found)
{
    struct insn insn;
    for (unsigned i = 0; i < SLOW_PATH_LENGTH && code_region_has(&routine->code, pc) &&
                         code_region_decode(&routine->code, pc, &insn);
         i++) {
        if (insn.flow == FLOW_CALL) {
            *found = lock_function_named(callee_of(routine->module, pc));
            return found->is_slow_path ? pc : 0;
        }
        if (insn.flow != FLOW_NEXT && (insn.flow != FLOW_JUMP || insn.indirect))
            break;
        pc = insn.flow == FLOW_JUMP ? insn.target : pc + insn.length;
    }
    return 0;
}

/* The call that stands for what the instruction does to a lock; or 0. */
static uint64_t lock_call_of(const struct routine *routine, uint64_t pc,
                             struct lock_function *found)
{
    struct insn insn;
    if (!code_region_decode(&routine->code, pc, &insn))
        return 0;
    if (insn.flow == FLOW_CALL) {
        *found = lock_function_named(callee_of(routine->module, pc));
        return found->is_slow_path ? 0 : pc;
    }
    if (insn.flow != FLOW_CONDITIONAL)
        return 0;
    uint64_t call = slow_path_at(routine, insn.target, found);
    return call ? call : slow_path_at(routine, pc + insn.length, found);
}

static void step_back(struct section_walk *walk, struct step from)
{
    const struct routine *routine = walk->routine;
    struct predecessors before;
    code_region_predecessors(&routine->code, from.pc, &before);
    for (size_t i = 0; i < before.count; i++) {
        from.pc = before.addresses[i];
        if (from.pc < routine->start || from.pc >= routine->end ||
            walk->seen[from.pc - routine->start] & BIT(from.released))
            continue;
        walk->seen[from.pc - routine->start] |= (uint8_t)BIT(from.released);
        STORE_PUSH(routine->module->store, &walk->steps, from);
    }
}

static struct lock_call describe_call(const struct routine *routine, uint64_t pc)
{
    const struct walk_result *walk = walk_argument(&(struct activation){.routine = routine}, pc, 1);
    struct insn insn = {.length = 1};
    code_region_decode(&routine->code, pc, &insn);
    return (struct lock_call){pc + insn.length - 1, walk ? walk->global : 0};
}

static void walk_back(const struct routine *routine, uint64_t pc, struct section_entry *entry)
{
    struct name_store *store = routine->module->store;
    struct section_walk walk = {routine, .seen = calloc(routine->end - routine->start, 1)};
    VEC(struct lock_call) calls = {0};
    store->failed |= !walk.seen;
    if (walk.seen)
        step_back(&walk, (struct step){.pc = pc});
    for (size_t i = 0; i < min_u64(walk.steps.count, MOST_STEPS) && calls.count < MOST_OPEN_LOCKS;
         i++) {
        struct step step = walk.steps.items[i];
        struct lock_function function = {0};
        uint64_t call = lock_call_of(routine, step.pc, &function);
        if (call && call != step.last && function.role == LOCK_RELEASES) {
            step.released++;
            step.last = call;
        } else if (call && call != step.last && function.role == LOCK_TAKES) {
            if (step.released)
                step.released--;
            else
                STORE_PUSH(store, &calls, describe_call(routine, call));
            step.last = call;
        }
        if (step.released <= MOST_NESTED)
            step_back(&walk, step);
    }
    STORE_KEEP(store, &entry->calls, &calls);
    free(walk.seen);
    VEC_FREE(&walk.steps);
}

/* Most functions take no lock, which one pass tells for all their instructions. */
static bool takes_any(struct namer *namer, const struct routine *routine)
{
    bool added;
    uint64_t key = (uintptr_t)routine;
    struct section_entry *entry =
        store_insert(&namer->modules->store, &namer->modules->sections, &key, &added);
    struct insn insn;
    for (uint64_t pc = routine->start; entry && added && !entry->takes_any && pc < routine->end &&
                                       code_region_decode(&routine->code, pc, &insn);
         pc += insn.length)
        entry->takes_any = insn.flow == FLOW_CALL &&
                           lock_function_named(callee_of(routine->module, pc)).role == LOCK_TAKES;
    return entry && entry->takes_any;
}

size_t namer_open_locks(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                        struct lock_call calls[MOST_OPEN_LOCKS])
{
    struct site site;
    const struct routine *routine =
        namer_site(namer, pid, time, ip, &site) ? routine_at(site.module, site.address) : NULL;
    if (!routine || !takes_any(namer, routine))
        return 0;
    bool added;
    uint64_t key = hash_combine(hash_u64((uintptr_t)routine), site.address),
             bias = ip - site.address;
    struct section_entry *entry =
        store_insert(&namer->modules->store, &namer->modules->sections, &key, &added);
    if (!entry)
        return 0;
    if (added)
        walk_back(routine, routine_instruction_at(routine, site.address), entry);
    VEC_EACH (call, &entry->calls)
        *calls++ = (struct lock_call){call->ip + bias, call->global ? call->global + bias : 0};
    return entry->calls.count;
}
