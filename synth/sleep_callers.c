/*
 * procfs gives a sleeping thread's stack pointer, but not its frame pointer or link register. Where
 * unwinding needs one of those, the frame records on the stack have to stand in.
 */
#include "decoder/registers.h"
#include "synth/sleeps.h"

enum {
    MOST_GUESSES = 24,
    LONGEST_PROLOGUE = 64, /* instructions, with any early exits before it */
    MOST_CALLERS = 64,
    X86_CALL_SIZE = 5,
    AARCH64_CALL_SIZE = 4,
};

struct stack_image {
    struct unwinder *unwinder;
    const struct sleep_stack *stack;
    uint64_t words[SLEEP_STACK_WORDS]; /* 0 where nothing was kept */
};

static bool is_in_stack(const struct stack_image *image, uint64_t word)
{
    return word - image->stack->sp < sizeof image->words;
}

static bool is_return_address(const struct stack_image *image, size_t index)
{
    return index < SLEEP_STACK_WORDS && image->words[index] &&
           !is_in_stack(image, image->words[index]);
}

static size_t unwind(const struct stack_image *image, uint64_t frame_pointer, uint64_t *callers,
                     size_t capacity)
{
    const struct sleep_stack *stack = image->stack;
    enum arch arch = image->unwinder->reader->arch;
    /* On both architectures the frame pointer has the lower number. */
    const uint64_t values[] = {frame_pointer, stack->sp};
    struct sample_detail detail = {
        .registers = {BIT(insn_frame_register(arch)) | BIT(insn_stack_register(arch)),
                      (const uint8_t *)values, PERF_SAMPLE_REGS_ABI_64},
        .user_stack = {(const uint8_t *)image->words, sizeof image->words},
    };
    return unwinder_callers(image->unwinder,
                            &(struct code_place){stack->pid, stack->time, stack->pc}, &detail,
                            callers, capacity);
}

/* The function that the call before `address` names; 0 for an indirect one, or for no call. */
static uint64_t called_before(const struct stack_image *image, uint64_t address)
{
    struct code_reader *reader = image->unwinder->reader;
    unsigned size = reader->arch == ARCH_AARCH64 ? AARCH64_CALL_SIZE : X86_CALL_SIZE;
    struct code_place place = {image->stack->pid, image->stack->time, address - size};
    struct insn insn;
    return code_reader_decode(reader, &place, &insn) && insn.flow == FLOW_CALL && !insn.indirect &&
                   insn.length == size
               ? insn.target
               : 0;
}

/* Locals hold the records of calls long past, so a record must be of a call of this function. */
static bool may_call(const struct stack_image *image, uint64_t return_address, uint64_t inside,
                     bool *is_certain)
{
    struct machine *machine = image->unwinder->reader->machine;
    const struct sleep_stack *stack = image->stack;
    uint64_t target = called_before(image, return_address);
    struct symbol callee, named;
    if (!target || !machine_symbol(machine, stack->pid, stack->time, inside, &callee))
        return true;
    *is_certain = target == callee.start;
    return *is_certain || !machine_symbol(machine, stack->pid, stack->time, target, &named) ||
           strstr(named.name, "@plt");
}

/* How many words the prologue of the function at `ip` leaves below its frame pointer. */
static size_t words_below_record(const struct stack_image *image, uint64_t ip)
{
    struct code_reader *reader = image->unwinder->reader;
    uint8_t sp = insn_stack_register(reader->arch), fp = insn_frame_register(reader->arch);
    struct code_place place = {image->stack->pid, image->stack->time, ip};
    struct known_registers known = {0};
    struct code_region region;
    struct insn insn;
    bool is_function;
    if (!code_reader_region(reader, &place, &region, &is_function) || !region.map || !is_function)
        return 0;
    uint64_t pc = region.start, size = 0;
    for (unsigned i = 0; i < LONGEST_PROLOGUE && code_region_decode(&region, pc, &insn); i++) {
        bool has_record = known.mask & BIT(fp);
        if (has_record && (insn.flow != FLOW_NEXT || !(known.mask & BIT(sp))))
            break;
        if (has_record)
            size = known.values[fp] - known.values[sp];
        else
            known = (struct known_registers){.mask = BIT(sp)};
        known_execute(&known, &insn);
        pc += insn.length;
    }
    if ((known.mask & BIT(fp)) && (known.mask & BIT(sp)))
        size = known.values[fp] - known.values[sp];
    return min_u64(size / sizeof *image->words, SLEEP_STACK_WORDS);
}

/* AArch64's system calls are made from leaves, whose return address is in no memory. */
static size_t follow_records(const struct stack_image *image, uint64_t *callers, size_t capacity)
{
    size_t at = 0, count = 0;
    while (at < SLEEP_STACK_WORDS &&
           !(is_in_stack(image, image->words[at]) && is_return_address(image, at + 1)))
        at++;
    while (count < capacity && is_return_address(image, at + 1)) {
        callers[count++] = image->words[at + 1];
        size_t next = (image->words[at] - image->stack->sp) / sizeof *image->words;
        if (!is_in_stack(image, image->words[at]) || next <= at)
            break;
        at = next;
    }
    return count;
}

size_t sleep_stack_callers(struct unwinder *unwinder, const struct sleep_stack *stack,
                           uint64_t *callers, size_t capacity)
{
    struct stack_image image = {unwinder, stack, .words = {0}};
    for (size_t i = 0; i < stack->word_count; i++)
        image.words[load_u16(stack->indexes + 2 * i)] = load_u64(stack->words + 8 * i);
    capacity = min_u64(capacity, MOST_CALLERS);
    const size_t sure = unwind(&image, 0, callers, capacity);
    if (!sure && unwinder->reader->arch == ARCH_AARCH64)
        return follow_records(&image, callers, capacity);
    uint64_t stuck = sure ? callers[sure - 1] - 1 : stack->pc, guessed[MOST_CALLERS];
    size_t count = sure, first = 0, guesses = 0;
    for (size_t i = 0; i < sure; i++)
        while (first < SLEEP_STACK_WORDS && image.words[first++] != callers[i])
            ;
    bool is_certain = sure == capacity;
    /* The record is right there, unless the frame has grown since the prologue. */
    first += words_below_record(&image, sure ? callers[sure - 1] : stack->pc);
    for (size_t at = first; !is_certain && at < SLEEP_STACK_WORDS && guesses < MOST_GUESSES; at++) {
        if (!is_return_address(&image, at + 1))
            continue;
        guesses++;
        size_t found = unwind(&image, stack->sp + at * sizeof *image.words, guessed, capacity);
        if (found > sure && may_call(&image, guessed[sure], stuck, &is_certain) &&
            (is_certain || count == sure)) {
            is_certain |= at == first;
            memcpy(callers, guessed, found * sizeof *callers);
            count = found;
        }
    }
    return count;
}
