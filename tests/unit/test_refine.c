/* Stepping back and unwinding, over the x86 code below, which is never run. */
#include "support/own_code.h"
#include "support/scratch.h"
#include "support/unit.h"
#include "synth/refine.h"

#ifdef __x86_64__

#define ADDRESS(label) ((uint64_t)(uintptr_t)(label))

ASM_LABEL(first_load);
ASM_LABEL(after_load);
ASM_LABEL(compare);
ASM_LABEL(branch);
ASM_LABEL(second_load);
ASM_LABEL(either_way);
ASM_FUNCTION(leaf, "first_load: movzwl (%rdi),%eax\n after_load: nop\n compare: cmp %eax,(%rsi)\n"
                   "branch: je either_way\n second_load: mov (%rdx),%rax\n either_way:\n");

ASM_LABEL(back_in_framed);
ASM_FUNCTION(framed, "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset %rbp,-16\n mov %rsp,%rbp\n"
                     ".cfi_def_cfa_register %rbp\n call leaf\n back_in_framed: pop %rbp\n");

ASM_LABEL(peek);
ASM_FUNCTION(updates, "mov %rdi,%rbx\n peek: mov 8(%rdi,%rsi,8),%eax\n lea (%rbx,%rsi,8),%rbx\n"
                      "call leaf\n je 1f\n mov %eax,24(%rbx)\n 1: mov %eax,40(%rdi,%rsi,8)\n"
                      "and $7,%ecx\n mov %eax,(%rbx,%rcx)\n");

struct fixture {
    struct recording *recording;
    struct refiner *refiner;
};

static struct fixture start(void **state)
{
    struct error error;
    struct own_tick tick = {0};
    struct fixture fixture = {own_code_recording(scratch_path(state, "code"), &tick, 1), NULL};
    fixture.refiner = refiner_create(fixture.recording, &error);
    assert_succeeds(fixture.refiner, &error);
    return fixture;
}

static void finish(const struct fixture *fixture)
{
    refiner_destroy(fixture->refiner);
    recording_close(fixture->recording);
}

/* Returns 0 if the sample stayed inexact. `newest` is a branch-stack entry, or NULL. */
static uint64_t stepped_back(const struct fixture *fixture, const char *ip, uint16_t direction,
                             const uint64_t *newest)
{
    struct sample_detail detail = {.branches = {(const uint8_t *)newest, newest ? 3 : 0}};
    struct sample sample = {
        .pid = OWN_PID, .ip = ADDRESS(ip), .flags = direction, .detail = &detail};
    refiner_step_back(fixture->refiner, &sample);
    return sample.flags & SAMPLE_EXACT ? sample.ip : 0;
}

static void steps_back_only_where_that_is_settled(void **state)
{
    struct fixture fixture = start(state);
    assert_int_equal(stepped_back(&fixture, after_load, SAMPLE_LOAD, NULL), ADDRESS(first_load));
    assert_int_equal(stepped_back(&fixture, after_load, SAMPLE_STORE, NULL), 0);
    assert_int_equal(stepped_back(&fixture, second_load, SAMPLE_LOAD, NULL), ADDRESS(compare));
    assert_int_equal(stepped_back(&fixture, first_load, SAMPLE_LOAD, NULL), 0);
    assert_int_equal(stepped_back(&fixture, back_in_framed, SAMPLE_STORE, NULL), 0);
    assert_int_equal(stepped_back(&fixture, either_way, SAMPLE_LOAD, NULL), 0);

    uint64_t entered[] = {ADDRESS(back_in_framed) - 5, ADDRESS(first_load), 0};
    uint64_t taken[] = {ADDRESS(branch), ADDRESS(either_way), 0};
    assert_int_equal(stepped_back(&fixture, either_way, SAMPLE_LOAD, entered),
                     ADDRESS(second_load));
    assert_int_equal(stepped_back(&fixture, either_way, SAMPLE_LOAD, taken), ADDRESS(compare));
    finish(&fixture);
}

static void follows_a_pointer_to_the_writes_after_a_read(void **state)
{
    struct fixture fixture = start(state);
    const struct onward_writes *writes =
        refiner_onward_writes(fixture.refiner, OWN_PID, 1, ADDRESS(peek));
    assert_non_null(writes);
    assert_int_equal(writes->count, 1);
    assert_int_equal(writes->distances[0], 16);
    finish(&fixture);
}

static void gives_the_size_of_an_access(void **state)
{
    struct fixture fixture = start(state);
    struct insn_access access;
    assert_true(refiner_access(fixture.refiner, OWN_PID, 1, ADDRESS(first_load), false, &access));
    assert_int_equal(access.size, 2);
    assert_int_equal(access.address.base, DI);
    assert_false(refiner_access(fixture.refiner, OWN_PID, 1, ADDRESS(after_load), false, &access));
    finish(&fixture);
}

static void restores_the_caller_that_frame_pointers_skip(void **state)
{
    struct fixture fixture = start(state);
    uint64_t registers[] = {0x7008, 0x7000, ADDRESS(after_load)};
    uint64_t outer = ADDRESS(first_load), outermost = outer + 1, mere_data = 0x2222;
    uint64_t stack[] = {ADDRESS(back_in_framed), 0x7100, outer};
    uint64_t chain[] = {PERF_CONTEXT_USER, ADDRESS(after_load), outer, outermost, mere_data};
    struct sample_detail detail = {.registers = {BIT(BP) | BIT(SP) | BIT(IP),
                                                 (const uint8_t *)registers,
                                                 PERF_SAMPLE_REGS_ABI_64},
                                   .user_stack = {(const uint8_t *)stack, sizeof stack}};
    struct sample sample = {.pid = OWN_PID, .ip = ADDRESS(first_load), .detail = &detail};
    uint64_t expected[] = {ADDRESS(back_in_framed), outer, outermost}, callers[8];
    assert_int_equal(refiner_callers(fixture.refiner, &sample, callers, 8), 2);
    assert_memory_equal(callers, expected, 2 * sizeof *callers);

    detail.callchain = (struct words){(const uint8_t *)chain, COUNT_OF(chain)};
    assert_int_equal(refiner_callers(fixture.refiner, &sample, callers, 8), 3);
    assert_memory_equal(callers, expected, sizeof expected);
    assert_int_equal(refiner_callers(fixture.refiner, &sample, callers, 1), 1);
    finish(&fixture);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(steps_back_only_where_that_is_settled),
        TEST(follows_a_pointer_to_the_writes_after_a_read),
        TEST(gives_the_size_of_an_access),
        TEST(restores_the_caller_that_frame_pointers_skip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    print_message("skipped: the test's own code must be x86-64\n");
    return 77;
}

#endif
