#include "synth/unwind.h"

#include <dwarf.h>
#include <stdlib.h>

#include "symbols/binary/binary.h"
#include "symbols/binary/unwind_table.h"

enum {
    GO_HEAP_BITS = 40, /* a goroutine and its stack are on one heap, which spans no more */
};

/* Where a frame keeps one of its caller's registers. */
struct saved_register {
    enum {
        SAVED_NOWHERE,
        SAVED_IN_PLACE,
        SAVED_IN_FRAME
    } where;
    int64_t offset; /* from the frame's address */
};

struct frame_rule {
    bool is_known;
    bool from_frame_pointer; /* or else from the stack pointer */
    int64_t offset;
    struct saved_register return_address, frame_pointer;
    bool has_goroutine_register;
};

struct frame {
    uint64_t sp;
    const uint8_t *fp, *link; /* in the sample, or NULL; they may hold data until a rule says not */
};

struct stack {
    uint64_t start;
    struct bytes bytes;
    const struct unwinder *unwinder;
};

void unwinder_init(struct unwinder *unwinder, struct code_reader *reader)
{
    unwinder->reader = reader;
    unwinder->note_word = NULL;
    memset(unwinder->recent_rules, 0, sizeof unwinder->recent_rules);
    code_cache_init(&unwinder->rules, NULL, unwinder->recent_rules,
                    COUNT_OF(unwinder->recent_rules));
}

void unwinder_release(struct unwinder *unwinder)
{
    code_cache_release(&unwinder->rules);
}

static struct saved_register saved_register(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return (struct saved_register){SAVED_NOWHERE, 0};
    if (count == 0)
        return (struct saved_register){ops ? SAVED_NOWHERE : SAVED_IN_PLACE, 0};
    if (ops[0].atom != DW_OP_call_frame_cfa || count > 2 ||
        (count == 2 && ops[1].atom != DW_OP_plus_uconst))
        return (struct saved_register){SAVED_NOWHERE, 0};
    return (struct saved_register){SAVED_IN_FRAME, count == 2 ? (int64_t)ops[1].number : 0};
}

static void read_rule(Dwarf_Frame *frame, enum arch arch, struct frame_rule *rule)
{
    int sp = insn_dwarf_register(arch, insn_stack_register(arch));
    int fp = insn_dwarf_register(arch, insn_frame_register(arch));
    int return_address = dwarf_frame_info(frame, NULL, NULL, NULL);
    Dwarf_Op *ops;
    size_t count;
    if (return_address < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 ||
        ops[0].atom != DW_OP_bregx)
        return;
    rule->from_frame_pointer = ops[0].number == (Dwarf_Word)fp;
    rule->is_known = rule->from_frame_pointer || ops[0].number == (Dwarf_Word)sp;
    rule->offset = (int64_t)ops[0].number2;
    rule->return_address = saved_register(frame, return_address);
    rule->frame_pointer = saved_register(frame, fp);
}

static bool look_up_rule(struct unwind_table *table, uint64_t address, enum arch arch,
                         struct frame_rule *rule)
{
    Dwarf_Frame *frame;
    pthread_mutex_lock(&table->lock);
    bool is_there = table->cfi && dwarf_cfi_addrframe(table->cfi, address, &frame) == 0;
    if (is_there) {
        read_rule(frame, arch, rule);
        free(frame);
    }
    pthread_mutex_unlock(&table->lock);
    return is_there;
}

struct rule_request {
    struct unwinder *unwinder;
    const struct code_place *place;
};

static const void *make_rule(void *context, struct arena *arena, size_t *bytes)
{
    const struct rule_request *request = context;
    const struct code_reader *reader = request->unwinder->reader;
    const struct code_place *place = request->place;
    struct frame_rule *rule = ARENA_NEW(arena, struct frame_rule);
    *bytes += sizeof *rule;
    struct image_address image;
    if (!rule ||
        !machine_image_address(reader->machine, place->pid, place->time, place->ip, &image))
        return rule;
    struct unwind_table *table = binary_unwind_table(image.binary);
    if (table && !look_up_rule(table, image.address, reader->arch, rule) && table->is_go) {
        /* Go has no .eh_frame, but keeps a frame pointer in all but its leaves. */
        *rule = (struct frame_rule){true,
                                    true,
                                    16,
                                    {SAVED_IN_FRAME, -8},
                                    {SAVED_IN_FRAME, -16},
                                    table->has_goroutine_register};
    }
    return rule;
}

static const struct frame_rule *rule_at(struct unwinder *unwinder, const struct code_place *place)
{
    code_cache_trim(&unwinder->rules);
    struct code_key key = code_reader_file_key(unwinder->reader, place);
    const struct frame_rule *rule =
        code_cache_get(&unwinder->rules, &key, make_rule, &(struct rule_request){unwinder, place});
    return rule && rule->is_known ? rule : NULL;
}

bool unwinder_lacks_frame(struct unwinder *unwinder, const struct code_place *place)
{
    const struct frame_rule *rule = rule_at(unwinder, place);
    if (!rule || rule->from_frame_pointer)
        return false;
    /* AArch64's tables go by the stack pointer even so; a frame there is X29 with X30 after it. */
    return unwinder->reader->arch != ARCH_AARCH64 || rule->frame_pointer.where != SAVED_IN_FRAME ||
           rule->return_address.offset != rule->frame_pointer.offset + 8;
}

void unwinder_note_word(const struct unwinder *unwinder, const uint8_t *word)
{
    if (unwinder->note_word && word)
        unwinder->note_word(unwinder->note_context, word);
}

static const uint8_t *stack_word(const struct stack *stack, uint64_t address)
{
    uint64_t offset = address - stack->start;
    return stack->bytes.size < 8 || offset > stack->bytes.size - 8 ? NULL
                                                                   : stack->bytes.bytes + offset;
}

/* Gives 0 for a word that is not to be had. */
static uint64_t use_word(const struct stack *stack, const uint8_t *word)
{
    unwinder_note_word(stack->unwinder, word);
    return word && load_u64(word) != REMOVED_WORD ? load_u64(word) : 0;
}

/* Turns the frame into its caller's, and returns the return address, or 0. */
static uint64_t step_out(const struct frame_rule *rule, const struct stack *stack,
                         struct frame *frame)
{
    uint64_t base = rule->from_frame_pointer ? use_word(stack, frame->fp) : frame->sp;
    uint64_t top = base + (uint64_t)rule->offset, return_address = 0;
    if (rule->from_frame_pointer && !base)
        return 0;
    if (rule->return_address.where == SAVED_IN_PLACE)
        return_address = use_word(stack, frame->link);
    else if (rule->return_address.where == SAVED_IN_FRAME && top > frame->sp)
        return_address =
            use_word(stack, stack_word(stack, top + (uint64_t)rule->return_address.offset));
    /* An epilogue that has popped the frame pointer may still be said to hold it. */
    uint64_t saved_at = top + (uint64_t)rule->frame_pointer.offset;
    if (rule->frame_pointer.where == SAVED_IN_FRAME && saved_at >= frame->sp)
        frame->fp = stack_word(stack, saved_at);
    frame->sp = top;
    frame->link = NULL;
    return return_address;
}

/* Assembly may borrow the register, and code on a thread's own stack runs for no goroutine. */
static uint64_t goroutine_of(const struct stack *stack, const struct registers *registers)
{
    bool is_arm = stack->unwinder->reader->arch == ARCH_AARCH64;
    uint64_t goroutine = use_word(stack, register_word(registers, is_arm ? AARCH64_X28 : X86_R14));
    uint64_t distance = max_u64(goroutine, stack->start) - min_u64(goroutine, stack->start);
    return goroutine >> 32 && !(distance >> GO_HEAP_BITS) ? goroutine : 0;
}

size_t unwinder_callers(struct unwinder *unwinder, const struct code_place *place,
                        const struct sample_detail *detail, uint64_t *callers, size_t capacity)
{
    enum arch arch = unwinder->reader->arch;
    const struct registers *registers = &detail->registers;
    struct frame frame = {0};
    if ((arch != ARCH_X86_64 && arch != ARCH_AARCH64) || registers->abi == PERF_SAMPLE_REGS_ABI_32)
        return 0;
    const uint8_t *sp = register_word(registers, insn_stack_register(arch));
    frame.fp = register_word(registers, insn_frame_register(arch));
    frame.link = arch == ARCH_AARCH64 ? register_word(registers, AARCH64_LR) : NULL;
    struct stack stack = {.unwinder = unwinder};
    stack.start = frame.sp = use_word(&stack, sp);
    if (sp)
        stack.bytes = detail->user_stack;
    else if (!frame.link)
        return 0;

    struct code_place at = *place;
    size_t count = 0;
    while (count < capacity) {
        const struct frame_rule *rule = rule_at(unwinder, &at);
        if (!count && rule && rule->has_goroutine_register)
            unwinder->goroutine = goroutine_of(&stack, registers);
        uint64_t return_address = rule ? step_out(rule, &stack, &frame) : 0;
        if (arch == ARCH_AARCH64)
            return_address = extend_bits(return_address, AARCH64_ADDRESS_BITS, false);
        if (!return_address)
            break;
        callers[count++] = return_address;
        at.ip = return_address - 1; /* inside the call, which may be its function's last */
    }
    return count;
}
