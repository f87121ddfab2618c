/* One look at a JVM: whether it has collected, then its objects, then its code. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "collect/capture/runtimes/jvm.h"
#include "decoder/registers.h"

enum {
    /* The code that is searched for constants: a block with samples, and what lies around it. */
    CODE_BLOCK = 64,
    CODE_BEFORE = 96,
    CODE_AFTER = 32,
    COST_OF_DECODING = 16,
};

#define COLLECTING UINT64_MAX

static bool is_jvm(const char *file_name)
{
    return text_starts_with(file_name, "libjvm.so");
}

static enum runtime_start start(struct runtime_process *process)
{
    if (!process->state && !(process->state = calloc(1, sizeof(struct jvm))))
        return RUNTIME_NOT_YET;
    struct jvm *jvm = process->state;
    enum runtime_start result = hotspot_open(&jvm->vm, &process->remote, process->exports);
    if (result != RUNTIME_STARTED)
        return result;
    jvm->remote = &process->remote;
    jvm->census = &process->census;
    jvm->collections = COLLECTING;
    java_classes_init(jvm);
    java_objects_init(jvm);
    java_code_init(jvm);
    return result;
}

static void forget_period(struct jvm *jvm)
{
    table_free(&jvm->checked_classes);
    table_free(&jvm->methods);
    table_free(&jvm->searched);
    table_free(&jvm->followed);
    VEC_FREE(&jvm->large_objects);
    buffer_free(&jvm->line_tables);
}

static void end(struct runtime_process *process)
{
    struct jvm *jvm = process->state;
    if (!jvm)
        return;
    forget_period(jvm);
    table_free(&jvm->classes);
    table_free(&jvm->blobs);
    VEC_FREE(&jvm->code_heaps);
    buffer_free(&jvm->texts[0]);
    buffer_free(&jvm->texts[1]);
    buffer_free(&jvm->bytes);
    arena_free(&jvm->arena);
    free(jvm);
}

static bool lead_to_heap(const struct hotspot *vm, uint64_t word, struct clue *clue)
{
    clue->address = word;
    if (word - vm->heap_start < vm->heap_size)
        return true;
    if (!vm->oops.is_used || word > UINT32_MAX || clue->source == CLUE_ACCESS)
        return false;
    *clue = (struct clue){decompress(&vm->oops, word), CLUE_START, 0};
    return clue->address - vm->heap_start < vm->heap_size;
}

static bool follow(const struct runtime_process *process, uint64_t word, struct clue *clue)
{
    return lead_to_heap(&((const struct jvm *)process->state)->vm, word, clue);
}

/* The address of a static field or of a constant object is in the code, and only briefly in a
 * register. x86 can be decoded from anywhere, as it soon falls into step. */
static void follow_constants(struct jvm *jvm, uint64_t block)
{
    uint8_t code[CODE_BEFORE + CODE_BLOCK + CODE_AFTER];
    uint64_t start = block - CODE_BEFORE, last = 0;
    struct known_registers known = {0};
    jvm->remote->credit -= COST_OF_DECODING;
    if (!remote_read(jvm->remote, start, code, sizeof code))
        return;
    enum arch arch = jvm->remote->system->arch;
    for (size_t at = 0; at < sizeof code;) {
        struct insn insn;
        if (!insn_decode(arch, code + at, sizeof code - at, start + at, &insn)) {
            at += arch == ARCH_AARCH64 ? 4 : 1;
            continue;
        }
        at += insn.length;
        struct clue clue = {.source = CLUE_ACCESS};
        uint64_t value;
        if (insn.access_count && known_address(&known, &insn.accesses[0], &value) &&
            lead_to_heap(&jvm->vm, value, &clue) && clue.address != last) {
            clue.source = CLUE_REGISTER;
            java_find_object(jvm, clue);
            last = clue.address;
        }
        known_step_over(&known, &insn);
        clue.source = CLUE_START;
        if (insn.assignment_count && insn.assignments[0].target < REGISTER_COUNT &&
            known_get(&known, insn.assignments[0].target, &value) &&
            lead_to_heap(&jvm->vm, value, &clue))
            java_find_object(jvm, clue);
    }
}

static uint64_t count_collections(struct jvm *jvm)
{
    const struct hotspot *vm = &jvm->vm;
    uint64_t count = remote_number(jvm->remote, vm->heap + vm->at.collections, 4);
    return remote_number(jvm->remote, vm->heap + vm->at.is_collecting, 1) ? COLLECTING : count;
}

static void find_objects(struct jvm *jvm, const struct round *round)
{
    const struct hotspot *vm = &jvm->vm;
    const struct clue *clues = round->clues.items;
    size_t at = 0;
    for (; at < round->clues.count && clues[at].source != CLUE_START && jvm->remote->credit > 0;
         at++)
        java_find_object(jvm, clues[at]);
    uint64_t block = 0, first = hash_u64(round->first_time) % max_u64(round->hot_ips.count, 1);
    for (size_t i = 0; i < round->hot_ips.count && jvm->remote->credit > 0; i++) {
        uint64_t ip = round->hot_ips.items[(first + i) % round->hot_ips.count];
        if (ip - block >= CODE_BLOCK) {
            block = ip / CODE_BLOCK * CODE_BLOCK;
            follow_constants(jvm, block);
        }
    }
    for (; at < round->clues.count && jvm->remote->credit > 0; at++)
        java_find_object(jvm, clues[at]);
    if (!vm->cards_size)
        return;
    uint32_t cards =
        name_log_kind(jvm->census->log, vm->tests_cards ? FORM_TESTED_CARDS : FORM_CARDS, true,
                      "card table", NULL, 0);
    census_add(jvm->census, (struct found_object){vm->cards, vm->cards_size, cards, 0});
}

static void look(struct runtime_process *process, struct round *round)
{
    struct jvm *jvm = process->state;
    struct remote *remote = jvm->remote;
    uint64_t before = count_collections(jvm);
    /* At its exit, the last samples are still those of the period. */
    if (remote->is_gone)
        before = jvm->collections;
    bool has_moved = before != jvm->collections;
    jvm->collections = before;
    if (census_begin_round(jvm->census, round, has_moved))
        forget_period(jvm);
    /* Half is kept for the code, and what the objects leave is added to that. */
    int64_t kept = remote->credit / 2;
    remote->credit -= kept;
    if (before != COLLECTING)
        find_objects(jvm, round);
    remote->credit += kept;
    java_name_code(jvm, round->ips.items, round->ips.count, round->first_time);
    bool is_moving = before == COLLECTING || count_collections(jvm) != before;
    if (is_moving)
        jvm->census->new_holders.count = 0;
    census_end_round(jvm->census, has_moved || is_moving);
}

const struct runtime_reader java_reader = {
    .is_its_file = is_jvm,
    .symbols = hotspot_symbols,
    .generates_code = true,
    .name = "The JVM",
    .if_unknown = "is not one that auxc2c can read, so its fields have offsets in place of names. "
                  "For names, use a 64-bit HotSpot of Java 17 to 25.",
    .start = start,
    .follow = follow,
    .look = look,
    .end = end,
};
