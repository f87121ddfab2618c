#include "decoder/address_tracker.h"
#include "support/unit.h"

#define CODE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1
#define UNKNOWN UINT64_C(0)

enum {
    AX = 0,
    BX = 1,
    DI = 5,
};

struct run {
    struct unknown items[4 * TRACKER_NEW_UNKNOWNS];
    struct unknowns unknowns;
    struct address_tracker tracker;
};

static void start(struct run *run, enum arch arch)
{
    run->unknowns.items = run->items;
    run->tracker = (struct address_tracker){.unknowns = &run->unknowns, .arch = arch};
    unknowns_clear(&run->unknowns);
    address_tracker_start(&run->tracker);
}

/* Executes straight code, taken for a whole function. Gives its last instruction's first access. */
static struct term execute(struct run *run, uint64_t ip, const uint8_t *code, size_t size)
{
    struct frame_use use = frame_use_of(run->tracker.arch, code, size);
    struct term addresses[INSN_MAX_ACCESSES] = {0};
    struct tracked_insn step;
    for (size_t at = 0; at < size; at += step.insn.length) {
        assert_true(insn_decode(run->tracker.arch, code + at, size - at, ip + at, &step.insn));
        tracked_insn_prepare(&step, &use);
        address_tracker_step(&run->tracker, &step, 0, addresses);
    }
    return addresses[0];
}

static uint64_t value_of(struct run *run, struct term term)
{
    uint64_t value;
    unknowns_solve(&run->unknowns, 1, NULL);
    return term_value(&run->unknowns, term, &value) ? value : UNKNOWN;
}

static uint64_t address_in(struct run *run, uint64_t ip, const uint8_t *code, size_t size)
{
    return value_of(run, execute(run, ip, code, size));
}

static void tick(struct run *run, uint8_t reg, uint64_t value)
{
    address_tracker_learn(&run->tracker,
                          &(struct tracked_fact){.value = term_constant(value), .reg = reg});
}

static void follows_x86_constants(void **state)
{
    (void)state;
    struct run run;
    start(&run, ARCH_X86_64);
    /* lock incq 0x100(%rip) */
    assert_int_equal(address_in(&run, 0x1000, CODE("\xf0\x48\xff\x05\x00\x01\x00\x00")), 0x1108);
    /* lea 0x100(%rip),%rax; mov $3,%ecx; add $8,%rax; mov %edx,(%rax,%rcx,4) */
    assert_int_equal(address_in(&run, 0x2000,
                                CODE("\x48\x8d\x05\x00\x01\x00\x00\xb9\x03\x00\x00\x00"
                                     "\x48\x83\xc0\x08\x89\x14\x88")),
                     0x2107 + 8 + 12);
    /* mov (%rax),%rax; mov (%rax),%rdx */
    assert_int_equal(address_in(&run, 0x3000, CODE("\x48\x8b\x00\x48\x8b\x10")), UNKNOWN);
    /* mov %fs:0x28,%rax */
    assert_int_equal(address_in(&run, 0x4000, CODE("\x64\x48\x8b\x04\x25\x28\x00\x00\x00")),
                     UNKNOWN);
    /* mov $0x5000,%esi; cmove %rdi,%rsi; mov (%rsi),%eax */
    assert_int_equal(address_in(&run, 0x5000, CODE("\xbe\x00\x50\x00\x00\x48\x0f\x44\xf7\x8b\x06")),
                     UNKNOWN);
}

static void follows_aarch64_constants(void **state)
{
    (void)state;
    struct run run;
    start(&run, ARCH_AARCH64);
    /* adrp x0, +0x1000; add x0, x0, #0x40; ldr x1, [x0], #8; ldadd x2, x3, [x0] */
    assert_int_equal(
        address_in(&run, 0x400120,
                   CODE("\x00\x00\x00\xb0\x00\x00\x01\x91\x01\x84\x40\xf8\x03\x00\x22\xf8")),
        0x401048);
    /* mov x4, #0x10; movk x4, #0x42, lsl #16; str w5, [x4, #4] */
    assert_int_equal(
        address_in(&run, 0x400200, CODE("\x04\x02\x80\xd2\x44\x08\xa0\xf2\x85\x04\x00\xb9")),
        0x420014);
    /* ldr x0, [x1]: x1 was loaded */
    assert_int_equal(address_in(&run, 0x400300, CODE("\x20\x00\x40\xf9")), UNKNOWN);
}

static void keeps_saved_registers_over_a_call(void **state)
{
    (void)state;
    struct run run;
    start(&run, ARCH_X86_64);
    /* mov $0x5000,%ebx; call */
    execute(&run, 0x1000, CODE("\xbb\x00\x50\x00\x00\xe8\xf6\x0f\x00\x00"));
    /* push %rbx; xor %ebx,%ebx; pop %rbx; ret */
    execute(&run, 0x2000, CODE("\x53\x31\xdb\x5b\xc3"));
    /* mov (%rbx),%eax; call */
    assert_int_equal(address_in(&run, 0x100a, CODE("\x8b\x03")), 0x5000);
    execute(&run, 0x100c, CODE("\xe8\xef\x1f\x00\x00"));
    /* A callee that breaks the convention: mov (%rdi),%rbx; ret */
    execute(&run, 0x3000, CODE("\x48\x8b\x1f\xc3"));
    assert_int_equal(address_in(&run, 0x1011, CODE("\x8b\x03")), UNKNOWN);
}

static void undoes_only_what_loses_no_bits(void **state)
{
    (void)state;
    const struct {
        const uint8_t *code;
        size_t size;
        uint64_t address;
    } cases[] = {
        {CODE("\x48\x83\xc7\x10"), 0x7000 - 0x10}, /* add $0x10,%rdi */
        {CODE("\x48\x01\xdf"), 0x7000 - 0x300},    /* add %rbx,%rdi */
        {CODE("\x48\x29\xdf"), 0x7000 + 0x300},    /* sub %rbx,%rdi */
        {CODE("\x83\xc7\x10"), UNKNOWN},           /* add $0x10,%edi */
        {CODE("\x48\x83\xe7\xf0"), UNKNOWN},       /* and $-16,%rdi */
        {CODE("\x48\xc1\xe7\x04"), UNKNOWN},       /* shl $4,%rdi */
        {CODE("\x48\x8b\x3f"), UNKNOWN},           /* mov (%rdi),%rdi */
        {CODE("\x48\x0f\x44\xfb"), UNKNOWN},       /* cmove %rbx,%rdi */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run;
        start(&run, ARCH_X86_64);
        struct term before = execute(&run, 0x1000, CODE("\xff\x07")); /* incl (%rdi) */
        execute(&run, 0x1002, cases[i].code, cases[i].size);
        tick(&run, DI, 0x7000);
        tick(&run, BX, 0x300);
        assert_int_equal(value_of(&run, before), cases[i].address);
    }
}

static void follows_a_slot_unless_its_address_is_taken(void **state)
{
    (void)state;
    struct run run;
    start(&run, ARCH_X86_64);
    tick(&run, DI, 0x7000);
    /* mov %rdi,8(%rsp); mov 8(%rsp),%rax; incl (%rax) */
    assert_int_equal(
        address_in(&run, 0x1000, CODE("\x48\x89\x7c\x24\x08\x48\x8b\x44\x24\x08\xff\x00")), 0x7000);
    /* movb $0,9(%rsp); mov 8(%rsp),%rax; incl (%rax) */
    assert_int_equal(
        address_in(&run, 0x2000, CODE("\xc6\x44\x24\x09\x00\x48\x8b\x44\x24\x08\xff\x00")),
        UNKNOWN);
    /* lea 8(%rsp),%rsi, and then the first again */
    assert_int_equal(
        address_in(&run, 0x3000,
                   CODE("\x48\x8d\x74\x24\x08\x48\x89\x7c\x24\x08\x48\x8b\x44\x24\x08\xff\x00")),
        UNKNOWN);
}

static void learns_the_base_of_a_thread(void **state)
{
    (void)state;
    struct run run;
    start(&run, ARCH_X86_64);
    /* incl %fs:-16; mov %fs:0,%rax */
    struct term local = execute(&run, 0x1000, CODE("\x64\xff\x04\x25\xf0\xff\xff\xff"));
    execute(&run, 0x1008, CODE("\x64\x48\x8b\x04\x25\x00\x00\x00\x00"));
    tick(&run, AX, 0x7000);
    assert_int_equal(value_of(&run, local), 0x7000 - 16);
}

static void notices_ticks_that_disagree(void **state)
{
    (void)state;
    for (uint64_t second = 0x7010; second < 0x7012; second++) {
        struct run run;
        start(&run, ARCH_X86_64);
        tick(&run, DI, 0x7000);
        execute(&run, 0x1000, CODE("\x48\x83\xc7\x10")); /* add $0x10,%rdi */
        tick(&run, DI, second);
        assert_int_equal(run.unknowns.has_conflict, second != 0x7010);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_x86_constants),
        cmocka_unit_test(follows_aarch64_constants),
        cmocka_unit_test(keeps_saved_registers_over_a_call),
        cmocka_unit_test(undoes_only_what_loses_no_bits),
        cmocka_unit_test(follows_a_slot_unless_its_address_is_taken),
        cmocka_unit_test(learns_the_base_of_a_thread),
        cmocka_unit_test(notices_ticks_that_disagree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
