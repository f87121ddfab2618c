#include "decoder/address_tracker.h"

#include "base/cursor.h"

enum {
    SLOT_GRAIN = 4,
    NEAR_STACK = 1 << 16,
    DESCRIBED_CALLERS = 6,
};

uint64_t address_tracker_operands(enum arch arch)
{
    return BIT(OPERAND_THREAD_BASE) | (arch == ARCH_AARCH64 ? UINT32_MAX : 0xff00ff);
}

static void describe_registers(const struct address_tracker *tracker, struct tracked_facts *facts)
{
    facts->count = 0;
    for (uint64_t left = address_tracker_operands(tracker->arch); left; left &= left - 1) {
        uint8_t reg = (uint8_t)__builtin_ctzll(left);
        facts->items[facts->count++] =
            (struct tracked_fact){.value = tracker->operands[reg], .reg = reg};
    }
}

static struct term inherit(struct unknowns *unknowns, unsigned bits, bool is_inherited)
{
    struct term value = unknowns_add(unknowns, bits);
    unknowns->items[value.unknown].is_inherited = is_inherited;
    return value;
}

void address_tracker_start(struct address_tracker *tracker)
{
    unsigned bits = tracker->arch == ARCH_I386 ? 32 : 64;
    for (uint64_t left = address_tracker_operands(tracker->arch); left; left &= left - 1)
        tracker->operands[__builtin_ctzll(left)] = inherit(tracker->unknowns, bits, true);
    /* No code sets these to a constant, so following it for longer would not tell them. */
    tracker->unknowns->items[tracker->operands[insn_stack_register(tracker->arch)].unknown]
        .is_inherited = false;
    tracker->unknowns->items[tracker->operands[OPERAND_THREAD_BASE].unknown].is_inherited = false;
    tracker->call = tracker->first_call = ++tracker->last_call;
    tracker->depth = 0;
    tracker->has_lost_first_frame = false;
    describe_registers(tracker, &tracker->at_start);
}

static inline struct term operand(const struct address_tracker *tracker, uint8_t number)
{
    return tracker->operands[number < OPERAND_COUNT ? number : OPERAND_COUNT];
}

static inline struct tracked_slot *slot_at(struct address_tracker *tracker, uint64_t offset)
{
    return &tracker->slots[offset / SLOT_GRAIN % TRACKED_SLOTS];
}

static inline bool is_live(const struct address_tracker *tracker, const struct tracked_slot *slot)
{
    return slot->size && slot->call >= tracker->first_call;
}

static inline bool holds(const struct address_tracker *tracker, const struct tracked_slot *slot,
                         struct term address)
{
    return slot->call == tracker->call && term_equals(slot->address, address);
}

static inline void drop(struct address_tracker *tracker, struct tracked_slot *slot)
{
    tracker->has_lost_first_frame |= slot->size && slot->call == tracker->first_call;
    slot->size = 0;
}

static void drop_overlapping(struct address_tracker *tracker, struct term address, unsigned size)
{
    for (uint64_t step = 0; step < size + 3u * SLOT_GRAIN; step += SLOT_GRAIN) {
        struct tracked_slot *slot = slot_at(tracker, address.offset - 2 * SLOT_GRAIN + step);
        uint64_t distance = slot->address.offset - address.offset;
        if (slot->size && slot->address.unknown == address.unknown &&
            (distance < size || -distance < slot->size))
            drop(tracker, slot);
    }
}

static void fill(struct address_tracker *tracker, struct term address, unsigned size,
                 struct term value)
{
    struct tracked_slot *slot = slot_at(tracker, address.offset);
    drop(tracker, slot);
    *slot = (struct tracked_slot){address, value, tracker->call, (uint8_t)size};
}

static struct term load_slot(struct address_tracker *tracker, struct term address, unsigned size)
{
    const struct tracked_slot *slot = slot_at(tracker, address.offset);
    if (slot->size == size && holds(tracker, slot, address))
        return slot->value;
    struct term value = inherit(tracker->unknowns, 8 * size, tracker->call == tracker->first_call);
    drop_overlapping(tracker, address, size);
    struct tracked_facts *start = &tracker->at_start;
    if (tracker->call == tracker->first_call && !tracker->has_lost_first_frame &&
        start->count < TRACKED_FACTS)
        start->items[start->count++] = (struct tracked_fact){value, address, 0, (uint8_t)size};
    fill(tracker, address, size, value);
    return value;
}

static inline bool is_slot(const struct tracked_insn *step, unsigned size)
{
    return step->places[0] == PLACE_PRIVATE_SLOT && (size == 4 || size == 8);
}

static inline struct term load(struct address_tracker *tracker, const struct tracked_insn *step,
                               struct term address, unsigned size, uint64_t time)
{
    if (is_slot(step, size))
        return load_slot(tracker, address, size);
    /* By the x86 ABIs, the word at a thread's base holds its own address. */
    const struct address_expression *written = &step->insn.accesses[0].address;
    if (UNLIKELY(written->thread_local) && !written->opaque && !written->displacement &&
        written->base == REGISTER_NONE && written->index == REGISTER_NONE &&
        size == (tracker->arch == ARCH_I386 ? 4 : 8))
        return tracker->operands[OPERAND_THREAD_BASE];
    struct term value = unknowns_add(tracker->unknowns, size && size < 8 ? 8 * size : 64);
    if (size == 8 && step->places[0] == PLACE_ELSEWHERE) {
        struct unknown *word = &tracker->unknowns->items[value.unknown];
        word->is_loaded_word = true;
        word->a = address;
        word->how.constant = time;
    }
    return value;
}

static void store_slot(struct address_tracker *tracker, struct term address, unsigned size,
                       struct term value)
{
    struct tracked_slot *slot = slot_at(tracker, address.offset);
    if (slot->size == size && holds(tracker, slot, address)) {
        slot->value = value;
        return;
    }
    drop_overlapping(tracker, address, size);
    fill(tracker, address, size, value);
}

/* A store of something that is not followed. */
static inline void overwrite(struct address_tracker *tracker, enum access_place place,
                             struct term address, const struct insn_access *access)
{
    struct term sp = tracker->operands[insn_stack_register(tracker->arch)];
    if (place == PLACE_PRIVATE_SLOT && !access->implicit)
        tracker->has_lost_first_frame |= tracker->call == tracker->first_call;
    if (place != PLACE_ELSEWHERE ||
        (address.unknown == sp.unknown && address.offset - sp.offset + NEAR_STACK < 2 * NEAR_STACK))
        drop_overlapping(tracker, address, access->size);
}

static struct term unusual_address(struct address_tracker *tracker,
                                   const struct insn_access *access)
{
    const struct address_expression *written = &access->address;
    struct unknowns *unknowns = tracker->unknowns;
    if (written->opaque)
        return unknowns_add(unknowns, 64);
    struct operation sum = address_sum(written);
    struct term address =
        unknowns_derive(unknowns, &sum, operand(tracker, sum.a), operand(tracker, sum.b));
    if (written->thread_local) {
        sum = operation_multiple(OPERAND_THREAD_BASE, 0, 1);
        sum.bits = tracker->arch == ARCH_I386 ? 32 : 64;
        address = unknowns_derive(unknowns, &sum, tracker->operands[OPERAND_THREAD_BASE], address);
    }
    if (access->is_bit_string) {
        struct operation word = bit_string_word(access);
        struct term index =
            unknowns_derive(unknowns, &word, term_constant(0), operand(tracker, word.b));
        sum = operation_multiple(0, 0, access->size);
        address = unknowns_derive(unknowns, &sum, address, index);
    }
    return address;
}

static inline struct term address_of(struct address_tracker *tracker,
                                     const struct insn_access *access)
{
    const struct address_expression *written = &access->address;
    struct term base = operand(tracker, written->base), index = operand(tracker, written->index);
    if (UNLIKELY(index.unknown | written->narrow | written->thread_local | written->opaque |
                 access->is_bit_string))
        return unusual_address(tracker, access);
    return (struct term){address_value(written, base.offset, index.offset), base.unknown};
}

static void change_frame(struct address_tracker *tracker, enum insn_flow flow)
{
    if (flow == FLOW_CALL) {
        tracker->callers[tracker->next_caller++ % TRACKED_CALLS] = tracker->call;
        tracker->has_lost_first_frame |= tracker->depth == TRACKED_CALLS;
        tracker->depth += tracker->depth < TRACKED_CALLS;
        tracker->call = ++tracker->last_call;
    } else if (tracker->depth) {
        tracker->depth--;
        tracker->call = tracker->callers[--tracker->next_caller % TRACKED_CALLS];
    } else if (tracker->call != tracker->first_call) {
        tracker->call = ++tracker->last_call;
    }
}

static enum tracked_form form_of(const struct insn *insn)
{
    const struct assignment *only = insn->assignments;
    if (insn->flow == FLOW_CALL || insn->flow == FLOW_RETURN || insn->access_count > 1 ||
        (insn->access_count && insn->accesses[0].writes))
        return FORM_ANY;
    if (!insn->written)
        return insn->access_count ? FORM_READ : FORM_ANY;
    if (insn->assignment_count != 1 || only->target >= REGISTER_COUNT ||
        insn->written != 1u << only->target)
        return FORM_ANY;
    if (insn->access_count)
        return insn_copies(insn, only->target, OPERAND_MEMORY) && insn->accesses[0].size == 8 &&
                       !insn->accesses[0].is_pair
                   ? FORM_LOAD
                   : FORM_ANY;
    if (operand_is_memory(only->value.a) || operand_is_memory(only->value.b))
        return FORM_ANY;
    return operation_is_offset(&only->value) ? FORM_OFFSET : FORM_COMPUTE;
}

void tracked_insn_prepare(struct tracked_insn *step, const struct frame_use *use)
{
    step->form = (uint8_t)form_of(&step->insn);
    for (unsigned i = 0; i < INSN_MAX_ACCESSES; i++)
        step->places[i] =
            (uint8_t)(i < step->insn.access_count ? frame_use_place(use, &step->insn.accesses[i])
                                                  : PLACE_ELSEWHERE);
}

__attribute__((noinline)) static void step_any(struct address_tracker *tracker,
                                               const struct tracked_insn *step, uint64_t time,
                                               struct term addresses[INSN_MAX_ACCESSES])
{
    const struct insn *insn = &step->insn;
    const struct insn_access *first = &insn->accesses[0];
    struct term results[INSN_MAX_ASSIGNMENTS];
    unsigned size = first->size >> first->is_pair, count = insn->assignment_count;
    for (unsigned i = 0; i < insn->access_count; i++)
        addresses[i] = address_of(tracker, &insn->accesses[i]);
    for (unsigned i = 0; i < count; i++) {
        const struct operation *how = &insn->assignments[i].value;
        uint8_t memory = operand_is_memory(how->a) ? how->a : how->b;
        if (operand_is_memory(insn->assignments[i].target) && !is_slot(step, size))
            continue;
        if (operand_is_memory(memory) && !insn->access_count) {
            tracker->operands[memory] = unknowns_add(tracker->unknowns, 64);
        } else if (operand_is_memory(memory)) {
            struct term address = addresses[0];
            address.offset += memory == OPERAND_SECOND_HALF ? size : 0;
            tracker->operands[memory] = load(tracker, step, address, size, time);
        }
        results[i] = unknowns_apply(tracker->unknowns, how, operand(tracker, how->a),
                                    operand(tracker, how->b));
    }
    uint32_t unassigned = insn->written;
    bool has_stored = false;
    for (unsigned i = 0; i < count; i++) {
        uint8_t target = insn->assignments[i].target;
        if (target < REGISTER_COUNT) {
            tracker->operands[target] = results[i];
            unassigned &= ~(1u << target);
        } else if (is_slot(step, size)) {
            struct term address = addresses[0];
            address.offset += target == OPERAND_SECOND_HALF ? size : 0;
            store_slot(tracker, address, size, results[i]);
            has_stored = true;
        }
    }
    for (unsigned i = has_stored; i < insn->access_count; i++)
        if (insn->accesses[i].writes)
            overwrite(tracker, step->places[i], addresses[i], &insn->accesses[i]);
    for (; unassigned; unassigned &= unassigned - 1)
        tracker->operands[__builtin_ctz(unassigned)] = unknowns_add(tracker->unknowns, 64);
    if (insn->flow == FLOW_CALL || insn->flow == FLOW_RETURN)
        change_frame(tracker, insn->flow);
}

void address_tracker_step(struct address_tracker *tracker, const struct tracked_insn *step,
                          uint64_t time, struct term addresses[INSN_MAX_ACCESSES])
{
    const struct assignment *only = step->insn.assignments;
    if (step->form == FORM_OFFSET) {
        struct term from = operand(tracker, only->value.a);
        tracker->operands[only->target] =
            (struct term){from.offset + only->value.constant, from.unknown};
    } else if (step->form == FORM_COMPUTE) {
        tracker->operands[only->target] =
            unknowns_derive(tracker->unknowns, &only->value, operand(tracker, only->value.a),
                            operand(tracker, only->value.b));
    } else if (step->form == FORM_ANY) {
        step_any(tracker, step, time, addresses);
    } else {
        addresses[0] = address_of(tracker, step->insn.accesses);
        if (step->form == FORM_LOAD)
            tracker->operands[only->target] = load(tracker, step, addresses[0], 8, time);
    }
}

void address_tracker_describe(const struct address_tracker *tracker, struct tracked_facts *facts)
{
    describe_registers(tracker, facts);
    for (unsigned level = 0; level <= min_u64(tracker->depth, DESCRIBED_CALLERS); level++) {
        uint64_t call = level ? tracker->callers[(tracker->next_caller - level) % TRACKED_CALLS]
                              : tracker->call;
        for (size_t i = 0; i < TRACKED_SLOTS && facts->count < TRACKED_FACTS; i++) {
            const struct tracked_slot *slot = &tracker->slots[i];
            if (slot->size && slot->call == call)
                facts->items[facts->count++] =
                    (struct tracked_fact){slot->value, slot->address, 0, slot->size};
        }
    }
}

void address_tracker_learn(struct address_tracker *tracker, const struct tracked_fact *fact)
{
    struct term *term = &tracker->operands[fact->reg];
    if (fact->size) {
        unknowns_learn(tracker->unknowns, load_slot(tracker, fact->address, fact->size),
                       fact->value.offset);
    } else {
        unknowns_learn(tracker->unknowns, *term, fact->value.offset);
        *term = fact->value;
    }
}

void address_tracker_read_stack(struct address_tracker *tracker, uint64_t address,
                                const uint8_t *bytes, size_t size, uint64_t absent)
{
    for (const struct tracked_slot *slot = tracker->slots; slot < tracker->slots + TRACKED_SLOTS;
         slot++) {
        uint64_t at, value;
        if (!slot->size || slot->call != tracker->call ||
            term_value(tracker->unknowns, slot->value, &value) ||
            !term_value(tracker->unknowns, slot->address, &at))
            continue;
        at -= address;
        if (at < size - size % 8 && at % slot->size == 0 && load_u64(bytes + at - at % 8) != absent)
            unknowns_learn(tracker->unknowns, slot->value,
                           slot->size == 8 ? load_u64(bytes + at) : load_u32(bytes + at));
    }
}

/* The unknowns that are kept, by their new numbers. */
struct renumbering {
    uint32_t count;
    uint8_t bits[TRACKER_NEW_UNKNOWNS];
    bool is_inherited[TRACKER_NEW_UNKNOWNS];
};

static void settle_term(struct unknowns *unknowns, struct term *term, struct renumbering *kept)
{
    struct unknown *unknown = &unknowns->items[term->unknown];
    if (unknown->is_known) {
        *term = term_constant(unknown->value + term->offset);
    } else if (kept) {
        if (!unknown->new_number) {
            kept->is_inherited[kept->count] = unknown->is_inherited;
            kept->bits[kept->count++] = unknown->bits;
            unknown->new_number = kept->count;
        }
        term->unknown = unknown->new_number;
    }
}

static void settle(struct address_tracker *tracker, struct renumbering *kept)
{
    struct unknowns *unknowns = tracker->unknowns;
    for (uint64_t left = address_tracker_operands(tracker->arch); left; left &= left - 1)
        settle_term(unknowns, &tracker->operands[__builtin_ctzll(left)], kept);
    for (unsigned i = 0; i < tracker->at_start.count; i++) {
        settle_term(unknowns, &tracker->at_start.items[i].value, kept);
        settle_term(unknowns, &tracker->at_start.items[i].address, kept);
    }
    struct tracked_slot moved[TRACKED_SLOTS];
    size_t count = 0;
    for (struct tracked_slot *slot = tracker->slots; slot < tracker->slots + TRACKED_SLOTS;
         slot++) {
        if (!is_live(tracker, slot)) {
            slot->size = 0;
            continue;
        }
        bool moves = slot->address.unknown && unknowns->items[slot->address.unknown].is_known;
        settle_term(unknowns, &slot->value, kept);
        settle_term(unknowns, &slot->address, kept);
        if (moves) {
            moved[count++] = *slot;
            slot->size = 0;
        }
    }
    for (const struct tracked_slot *slot = moved; slot < moved + count; slot++) {
        struct tracked_slot *place = slot_at(tracker, slot->address.offset);
        /* Of two that turn out to be one, which was written last is not known. */
        bool is_taken = place->size;
        drop_overlapping(tracker, slot->address, slot->size);
        drop(tracker, place);
        *place = *slot;
        if (is_taken)
            drop(tracker, place);
    }
}

void address_tracker_settle(struct address_tracker *tracker)
{
    settle(tracker, NULL);
}

void address_tracker_compact(struct address_tracker *tracker)
{
    struct renumbering kept;
    kept.count = 0;
    settle(tracker, &kept);
    unknowns_clear(tracker->unknowns);
    for (uint32_t i = 0; i < kept.count; i++)
        inherit(tracker->unknowns, kept.bits[i], kept.is_inherited[i]);
}
