/* What each row of a line does, and what it is called. */
#include "c2c/describe/examine.h"

enum {
    SMALLEST_PAGE = 4096,
};

/*
 * A sample can carry a neighbour's ip. An instruction that plainly reaches another place, such as
 * the push that opens a function, says nothing of this access.
 */
static bool may_reach(const struct examination *exam, const struct row *row,
                      const struct insn_access *access)
{
    const struct machine *machine = exam->setup->recording->machine;
    const struct address_expression *place = &access->address;
    if (place->opaque || place->thread_local)
        return true;
    /* Processes load one binary at different pages. */
    if (place->base == REGISTER_NONE && place->index == REGISTER_NONE)
        return (row->key.address - (uint64_t)place->displacement) % SMALLEST_PAGE < access->size;
    enum arch arch = machine_arch(machine);
    bool is_local = arch != ARCH_AARCH64 && place->base == X86_BP &&
                    place->index == REGISTER_NONE && place->displacement < 0;
    if (!access->implicit && !is_local && place->base != insn_stack_register(arch))
        return true;
    const struct mapping *mapping =
        machine_mapping(machine, row->key.pid, row->first_time, row->key.address);
    if (mapping && mapping->kind == MAPPING_STACK)
        return true;
    /* Anonymous memory may be a thread's stack, but nobody shares its saved registers. */
    return (!mapping || mapping->kind == MAPPING_ANONYMOUS) && !access->implicit &&
           access->size <= 8;
}

/* Hardware gives no size, and samples a read-modify-write as a load; the instruction knows. */
static uint32_t consult_instruction(const struct examination *exam, struct use *use)
{
    const struct row_key *key = &use->row->key;
    bool is_store = key->flags & SAMPLE_STORE;
    struct insn_access access;
    if (!(key->flags & SAMPLE_EXACT) ||
        !refiner_access(exam->refiner, key->pid, use->row->first_time, key->ip, is_store, &access))
        return 0;
    if ((is_store ? !access.writes : !access.reads) || !may_reach(exam, use->row, &access))
        return 0;
    use->reads |= access.reads;
    use->writes |= access.writes;
    use->atomic |= access.atomic;
    return access.size;
}

static struct use use_of_row(const struct examination *exam, const struct row *row)
{
    const struct row_key *key = &row->key;
    uint32_t line_size = exam->setup->line_size;
    struct use use = {
        .row = row,
        .offset = (uint32_t)(key->address & (line_size - 1)),
        .reads = key->flags & SAMPLE_LOAD,
        .writes = key->flags & (SAMPLE_STORE | SAMPLE_LOCKED),
        .atomic = key->flags & SAMPLE_LOCKED,
    };
    uint32_t size = key->size ? key->size - key->before : consult_instruction(exam, &use);
    use.size = (uint32_t)min_u64(size, line_size - use.offset);
    use.straddles = key->before || use.size < size;
    return use;
}

bool examine_uses(struct examination *exam, const struct gathered_line *line, struct error *error)
{
    exam->line = line;
    exam->counts = (struct counts){0};
    exam->cost = exam->on_same_bytes = exam->on_other_bytes = 0;
    exam->uses.count = exam->clashes.count = exam->names.count = 0;
    table_free(&exam->actors);
    exam->actors = TABLE_OF(struct actor, uint64_t);
    VEC_EACH (row, &line->rows) {
        struct use use = use_of_row(exam, row);
        uint64_t id = actor_of(row->key.tid, row->key.cpu);
        struct actor *actor = table_insert(&exam->actors, &id, NULL);
        if (!actor)
            return FAIL_MEMORY(error);
        actor->samples += row->samples;
        use.actor = (uint32_t)table_index(&exam->actors, actor);
        if (!VEC_PUSH(&exam->uses, use))
            return FAIL_MEMORY(error);
        counts_add_samples(&exam->counts, row->key.flags, row->key.level, true, row->samples);
        exam->cost = add_saturating(exam->cost, row->cost);
    }
    return true;
}

const struct chain *chain_of_use(const struct examination *exam, const struct use *use)
{
    return table_find(&exam->gathered->chains, &use->row->key.chain);
}

static bool has_same_name(const struct use *first, const struct use *second)
{
    const struct row_key *a = &first->row->key, *b = &second->row->key;
    return a->address == b->address && a->ip == b->ip && a->chain == b->chain &&
           a->block == b->block && a->pid == b->pid && a->size == b->size &&
           !((a->flags ^ b->flags) & SAMPLE_EXACT);
}

static bool name_use(struct examination *exam, struct use *use, struct error *error)
{
    const struct row_key *key = &use->row->key;
    const struct chain *chain = chain_of_use(exam, use);
    struct data_query query = {
        .pid = key->pid,
        .tid = key->tid,
        .time = use->row->first_time,
        .address = key->address - key->before,
        .size = key->size ? key->size : use->size,
        .ip = key->flags & SAMPLE_EXACT ? key->ip : 0,
        .is_store = key->flags & SAMPLE_STORE,
        .callers = {chain ? chain->callers.items : NULL, chain ? chain->callers.count : 0},
    };
    struct data_name name = {0};
    use->code = namer_code(exam->namer, key->pid, query.time, key->ip, error);
    if (!use->code || !namer_data(exam->namer, &query, &name, error))
        return false;
    use->name = (uint32_t)exam->names.count;
    return VEC_PUSH(&exam->names, name) || FAIL_MEMORY(error);
}

/* Only a scalar's size says how wide an access to it is. */
static void size_from_field(const struct examination *exam, struct use *use)
{
    const struct data_name *name = name_of_use(exam, use);
    uint64_t into = use->row->key.address - name->field_extent.start;
    if (!use->size && name->field_type && into < name->field_extent.size &&
        name->field_extent.size <= 16)
        use->size =
            (uint32_t)min_u64(name->field_extent.size - into, exam->setup->line_size - use->offset);
}

static bool is_well_named(const struct data_name *name)
{
    return name->field && !name->is_known_by_type_only;
}

/* A primitive that is known only by the pointer to it, such as "*lock in acquire()", has no home.
 */
static bool has_home(const struct data_name *name)
{
    return is_well_named(name) && (!name->is_primitive || name->owner || name->element.size ||
                                   name->kind == OBJECT_GLOBAL);
}

static int quality_of(const struct examination *exam, const struct use *use)
{
    return is_well_named(name_of_use(exam, use)) + has_home(name_of_use(exam, use));
}

/* A lock that is known only by its type has a name for each function that takes it; one will do. */
static bool is_better_lender(const struct examination *exam, const struct use *use,
                             const struct use *best)
{
    if (best && quality_of(exam, use) != quality_of(exam, best))
        return quality_of(exam, use) > quality_of(exam, best);
    return !best || use->row->cost > best->row->cost;
}

/* Where one instruction shows what some bytes are, others that use them need not. */
static void lend_names(struct examination *exam)
{
    const struct use *lenders[MAX_LINE_SIZE] = {0};
    VEC_EACH (use, &exam->uses) {
        const struct data_name *name = name_of_use(exam, use);
        uint64_t into = use->row->key.address - name->field_extent.start;
        if (!(is_well_named(name) || name->is_primitive) || !name->field_type ||
            into >= name->field_extent.size)
            continue;
        uint64_t end = use->offset + min_u64(name->field_extent.size - into,
                                             exam->setup->line_size - use->offset);
        for (uint64_t at = use->offset - min_u64(into, use->offset); at < end; at++)
            if (is_better_lender(exam, use, lenders[at]))
                lenders[at] = use;
    }
    VEC_EACH (use, &exam->uses) {
        const struct use *lender = lenders[use->offset];
        int quality = quality_of(exam, use);
        if (!lender || (quality && quality >= quality_of(exam, lender)))
            continue;
        const struct row_key *own = &use->row->key, *other = &lender->row->key;
        if (own->block == other->block &&
            own->address - use->offset == other->address - lender->offset)
            use->name = lender->name;
    }
}

bool examine_names(struct examination *exam, struct error *error)
{
    VEC_EACH (use, &exam->uses) {
        if (use > exam->uses.items && has_same_name(use - 1, use)) {
            use->code = use[-1].code;
            use->name = use[-1].name;
        } else if (!name_use(exam, use, error)) {
            return false;
        }
    }
    lend_names(exam);
    VEC_EACH (use, &exam->uses)
        size_from_field(exam, use);
    return true;
}

void examination_free(struct examination *exam)
{
    VEC_FREE(&exam->uses);
    VEC_FREE(&exam->clashes);
    VEC_FREE(&exam->names);
    table_free(&exam->actors);
}
