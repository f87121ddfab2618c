#include "decoder/address_tracker.h"
#include "support/unit.h"

#define CODE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1
#define UNKNOWN UINT64_C(0)

struct run {
    enum arch arch;
    struct address_tracker tracker;
};

static void start(struct run *run, enum arch arch)
{
    run->arch = arch;
    address_tracker_reset(&run->tracker);
}

/* Executes straight code, and returns the address of its last instruction's first access. */
static uint64_t execute(struct run *run, uint64_t ip, const uint8_t *code, size_t size)
{
    uint64_t last = UNKNOWN;
    struct insn insn;
    for (size_t at = 0; at < size; at += insn.length) {
        uint64_t addresses[INSN_MAX_ACCESSES];
        assert_true(insn_decode(run->arch, code + at, size - at, ip + at, &insn));
        unsigned known = address_tracker_step(&run->tracker, ip + at, &insn, addresses);
        last = known & 1 ? addresses[0] : UNKNOWN;
    }
    return last;
}

static void follows_x86_constants(void **state)
{
    (void)state;
    struct run run;
    start(&run, ARCH_X86_64);
    /* lock incq 0x100(%rip) */
    assert_int_equal(execute(&run, 0x1000, CODE("\xf0\x48\xff\x05\x00\x01\x00\x00")), 0x1108);
    /* lea 0x100(%rip),%rax; mov $3,%ecx; add $8,%rax; mov %edx,(%rax,%rcx,4) */
    assert_int_equal(execute(&run, 0x2000,
                             CODE("\x48\x8d\x05\x00\x01\x00\x00\xb9\x03\x00\x00\x00"
                                  "\x48\x83\xc0\x08\x89\x14\x88")),
                     0x2107 + 8 + 12);
    /* mov (%rax),%rax; mov (%rax),%rdx */
    assert_int_equal(execute(&run, 0x3000, CODE("\x48\x8b\x00\x48\x8b\x10")), UNKNOWN);
    /* mov %fs:0x28,%rax */
    assert_int_equal(execute(&run, 0x4000, CODE("\x64\x48\x8b\x04\x25\x28\x00\x00\x00")), UNKNOWN);
    /* mov $0x5000,%esi; cmove %rdi,%rsi; mov (%rsi),%eax */
    assert_int_equal(execute(&run, 0x5000, CODE("\xbe\x00\x50\x00\x00\x48\x0f\x44\xf7\x8b\x06")),
                     UNKNOWN);
}

static void follows_aarch64_constants(void **state)
{
    (void)state;
    struct run run;
    start(&run, ARCH_AARCH64);
    /* adrp x0, +0x1000; add x0, x0, #0x40; ldr x1, [x0], #8; ldadd x2, x3, [x0] */
    assert_int_equal(
        execute(&run, 0x400120,
                CODE("\x00\x00\x00\xb0\x00\x00\x01\x91\x01\x84\x40\xf8\x03\x00\x22\xf8")),
        0x401048);
    /* mov x4, #0x10; movk x4, #0x42, lsl #16; str w5, [x4, #4] */
    assert_int_equal(
        execute(&run, 0x400200, CODE("\x04\x02\x80\xd2\x44\x08\xa0\xf2\x85\x04\x00\xb9")),
        0x420014);
    /* ldr x0, [x1]: x1 was loaded */
    assert_int_equal(execute(&run, 0x400300, CODE("\x20\x00\x40\xf9")), UNKNOWN);
}

static void keeps_saved_registers_over_a_call(void **state)
{
    (void)state;
    for (int returns_home = 0; returns_home < 2; returns_home++) {
        struct run run;
        start(&run, ARCH_X86_64);
        /* mov $0x5000,%ebx; call */
        execute(&run, 0x1000, CODE("\xbb\x00\x50\x00\x00\xe8\xf6\x0f\x00\x00"));
        /* push %rbx; xor %ebx,%ebx; pop %rbx; ret */
        execute(&run, 0x2000, CODE("\x53\x31\xdb\x5b\xc3"));
        /* mov (%rbx),%eax */
        assert_int_equal(execute(&run, returns_home ? 0x100a : 0x3000, CODE("\x8b\x03")),
                         returns_home ? 0x5000 : UNKNOWN);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_x86_constants),
        cmocka_unit_test(follows_aarch64_constants),
        cmocka_unit_test(keeps_saved_registers_over_a_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
