#include <string.h>

#include "decoder/code_map.h"
#include "support/unit.h"

#define START UINT64_C(0x1000)

static const uint8_t function[] = {
    0x85, 0xff,             /* 0: test %edi,%edi */
    0x74, 0x08,             /* 2: je 12 */
    0xf0, 0xff, 0x06,       /* 4: lock incl (%rsi) */
    0xeb, 0x06,             /* 7: jmp 15 */
    0x0f, 0x1f, 0x00,       /* 9: nop */
    0xf0, 0xff, 0x02,       /* 12: lock incl (%rdx) */
    0x48, 0x8b, 0x04, 0x24, /* 15: mov (%rsp),%rax */
    0xc3,                   /* 19: ret */
};

static struct predecessors before(const struct code_region *region, uint64_t offset)
{
    struct predecessors predecessors;
    code_region_predecessors(region, START + offset, &predecessors);
    return predecessors;
}

static void finds_predecessors(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct code_region region = {
        code_map_of_function(ARCH_X86_64, function, sizeof function, &arena), START};
    assert_true(before(&region, 0).has_others);
    assert_false(code_region_has(&region, START + 5));

    struct predecessors after_padding = before(&region, 12), join = before(&region, 15);
    assert_int_equal(after_padding.count, 1);
    assert_int_equal(after_padding.addresses[0], START + 2);
    assert_int_equal(join.count, 2);
    assert_int_equal(join.addresses[0], START + 12);
    assert_int_equal(join.addresses[1], START + 7);
    assert_false(join.has_others);
    arena_free(&arena);
}

/* Wherever the window starts, a boundary that is claimed is a true one. */
static void synchronises_without_a_start(void **state)
{
    (void)state;
    uint8_t code[8 * sizeof function];
    for (size_t at = 0; at < sizeof code; at += sizeof function)
        memcpy(code + at, function, sizeof function);
    struct arena arena = {0};
    struct code_region truth = {code_map_of_function(ARCH_X86_64, code, sizeof code, &arena),
                                START};
    size_t anchor = sizeof code - 1;
    for (size_t skipped = 0; skipped <= anchor; skipped++) {
        struct code_region region = {code_map_around(ARCH_X86_64, code + skipped,
                                                     sizeof code - skipped, anchor - skipped,
                                                     &arena),
                                     START + skipped};
        for (uint64_t ip = START; ip < START + sizeof code; ip++)
            assert_true(!code_region_has(&region, ip) || code_region_has(&truth, ip));
        if (anchor - skipped >= 2 * sizeof function)
            assert_int_equal(before(&region, anchor).addresses[0], START + anchor - 4);
    }
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_predecessors),
        cmocka_unit_test(synchronises_without_a_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
