/* The timer source on ticks placed by hand in the x86 code below, which is never run. */
#include <stdlib.h>

#include "support/own_code.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/unit.h"

#ifdef __x86_64__

#define AT(label) [IP] = (uintptr_t)(label)

ASM_LABEL(stepped_on);
ASM_FUNCTION(undo, "mov %eax,(%rdi,%rcx,4)\n add $16,%rdi\n inc %rcx\n mov 8(%rsi),%rdx\n"
                   "stepped_on: mov %rdx,(%rbx)\n");

ASM_LABEL(pointer_held);
ASM_LABEL(pointer_lost);
ASM_LABEL(argument_lost);
ASM_FUNCTION(slots,
             "push %rbp\n mov %rsp,%rbp\n mov -8(%rbp),%rax\n pointer_held: mov 8(%rax),%rax\n"
             "pointer_lost: mov 16(%rbp),%rdx\n mov 4(%rdx),%edx\n argument_lost: pop %rbp\n");

ASM_LABEL(joined);
ASM_FUNCTION(branches, "test %edi,%edi\n je 1f\n cmp %eax,(%rsi)\n jne joined\n ret\n"
                       "1: lock incl (%rdx)\n joined:\n");

ASM_LABEL(skipped);
ASM_FUNCTION(skipping,
             "jmp 1f\n 2: mov %eax,(%rsi)\n skipped: ret\n 1: jrcxz 2b\n nop\n jmp skipped\n");

ASM_LABEL(fenced);
ASM_FUNCTION(publish, "movl $1,(%rdi)\n mfence\n fenced: movl $2,(%rsi)\n");

ASM_LABEL(copying);
ASM_LABEL(computed);
ASM_FUNCTION(strings, "copying: rep movsq\n imul %rax,%rax\n computed:\n");

ASM_LABEL(base_held);
ASM_LABEL(own_counted);
ASM_FUNCTION(per_thread,
             "mov %fs:0,%rax\n base_held: xor %eax,%eax\n incq %fs:-16\n own_counted:\n");

ASM_LABEL(bit_set);
ASM_LABEL(translated);
ASM_LABEL(gathered);
ASM_LABEL(masked_out);
ASM_LABEL(swapped);
ASM_LABEL(in_other_segment);
ASM_FUNCTION(oddities, "lock btsq %rsi,(%rdi)\n bit_set: xlatb\n translated: nop\n"
                       "vpgatherdd %ymm2,(%rdi,%ymm1,4),%ymm0\n gathered: nop\n"
                       "maskmovdqu %xmm1,%xmm0\n masked_out: nop\n lock cmpxchg16b (%rsi)\n"
                       "swapped: nop\n incq %gs:(%rdi)\n in_other_segment:\n");

ASM_LABEL(chained);
ASM_LABEL(looked_up);
ASM_LABEL(stored);
ASM_LABEL(loaded);
ASM_FUNCTION(
    tables,
    "and %edx,%esi\n movzwl (%rbx,%rsi,2),%esi\n chained: mov (%rbx,%rax,8),%rax\n"
    "looked_up: jne 1f\n 1: mov %eax,(%rdi)\n stored: jne 2f\n 2: mov (%rdi),%eax\n loaded:\n");

ASM_LABEL(unsure);
ASM_FUNCTION(two_ways,
             "jp 1f\n cmp %eax,(%rsi)\n jne unsure\n ret\n 1: mov (%rdx),%ecx\n unsure:\n");

struct collected {
    struct sample_sink sink;
    struct sample accesses[64]; /* of the last tick */
    size_t count;
    uint64_t cost;
    enum blindness blindness;
};

static bool collect(struct sample_sink *sink, const struct sample *samples, size_t count,
                    struct error *error)
{
    (void)error;
    struct collected *collected = (struct collected *)sink;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].kind == SAMPLE_PLAIN) {
            assert_int_equal(samples[i].cost, OWN_TICK_NS);
            collected->count = collected->cost = 0;
            collected->blindness = samples[i].blindness;
        } else {
            collected->accesses[collected->count++] = samples[i];
            collected->cost += samples[i].cost;
            assert_true(collected->cost <= OWN_TICK_NS);
        }
    }
    return true;
}

static struct collected scan(void **state, const struct own_tick *ticks, size_t count)
{
    struct recording *recording = own_code_recording(scratch_path(state, "ticks"), ticks, count);
    struct collected collected = {
        .sink = {.kinds = BIT(SAMPLE_PLAIN) | BIT(SAMPLE_MEMORY), .deliver = collect}};
    struct sample_sink *sink = &collected.sink;
    struct error error;
    assert_succeeds(recording_scan(recording, recording->sources.items[0], 1, "", &sink, &error),
                    &error);
    recording_close(recording);
    return collected;
}

static void assert_access(const struct sample *access, uint64_t address, unsigned size,
                          unsigned flags, uint64_t cost)
{
    assert_int_equal(access->address, address);
    assert_int_equal(access->size, size);
    assert_int_equal(access->flags, flags | SAMPLE_INFERRED | SAMPLE_EXACT);
    assert_int_equal(access->cost, cost);
}

static void charges_the_stalled_access_and_shows_its_neighbours(void **state)
{
    struct own_tick tick = {
        .registers = {AT(stepped_on), [DI] = 0x10010, [CX] = 3, [SI] = 0x20000, [BX] = 0x30000}};
    struct collected got = scan(state, &tick, 1);
    assert_int_equal(got.count, 3);
    assert_access(&got.accesses[0], 0x20008, 8, SAMPLE_LOAD, OWN_TICK_NS);
    assert_access(&got.accesses[1], 0x30000, 8, SAMPLE_STORE, 0);
    assert_access(&got.accesses[2], 0x10008, 4, SAMPLE_STORE, 0);
    assert_int_equal(got.sink.counts.resolved, 1);

    tick.in_kernel = true;
    got = scan(state, &tick, 1);
    assert_int_equal(got.count + got.sink.counts.resolved + got.sink.counts.unresolved, 0);
}

static void charges_a_fence_to_the_store_before_it(void **state)
{
    struct own_tick tick = {.registers = {AT(fenced), [DI] = 0x10000, [SI] = 0x20000}};
    assert_access(scan(state, &tick, 1).accesses, 0x10000, 4, SAMPLE_STORE, OWN_TICK_NS);
}

#define FRAME [SP] = 0x7000, [BP] = 0x7000

static void reads_a_lost_base_from_the_sampled_stack(void **state)
{
    struct own_tick tick = {.registers = {AT(argument_lost), FRAME}, .stack = {[2] = 0x40000}};
    assert_access(scan(state, &tick, 1).accesses, 0x40004, 4, SAMPLE_LOAD, OWN_TICK_NS);
}

static void learns_the_red_zone_only_from_ticks_that_agree(void **state)
{
    struct own_tick ticks[] = {{.registers = {AT(pointer_held), FRAME, [AX] = 0x50000}},
                               {.registers = {AT(pointer_held), FRAME, [AX] = 0x50000}},
                               {.registers = {AT(pointer_lost), FRAME}}};
    assert_access(scan(state, ticks, 3).accesses, 0x50008, 8, SAMPLE_LOAD, OWN_TICK_NS);
    assert_int_equal(scan(state, ticks + 1, 2).sink.counts.unresolved, 1);
    ticks[2].thread = 1;
    assert_int_equal(scan(state, ticks, 3).sink.counts.unresolved, 1);
    ticks[2].thread = 0;
    ticks[0].registers[AX] = 0x60000;
    assert_int_equal(scan(state, ticks, 3).sink.counts.unresolved, 1);
}

static void tells_the_way_into_a_join_by_its_branches(void **state)
{
    struct own_tick tick = {.registers = {AT(joined), [SI] = 0x10000, [DX] = 0x20000}};
    assert_access(scan(state, &tick, 1).accesses, 0x20000, 4,
                  SAMPLE_LOAD | SAMPLE_STORE | SAMPLE_LOCKED, OWN_TICK_NS);
    tick.registers[DI] = 1;
    assert_access(scan(state, &tick, 1).accesses, 0x10000, 4, SAMPLE_LOAD, OWN_TICK_NS);
    tick.registers[FLAGS] = 0x40; /* equal, so the jne was not taken either */
    assert_int_equal(scan(state, &tick, 1).count, 0);
}

static void splits_a_tick_inside_a_string_copy(void **state)
{
    struct own_tick tick = {.registers = {AT(copying), [SI] = 0x10000, [DI] = 0x20000}};
    struct collected got = scan(state, &tick, 1);
    assert_access(&got.accesses[0], 0x20000, 8, SAMPLE_STORE, OWN_TICK_NS / 2);
    assert_access(&got.accesses[1], 0x10000, 8, SAMPLE_LOAD, OWN_TICK_NS / 2);

    tick.registers[IP] = (uintptr_t)computed;
    got = scan(state, &tick, 1);
    assert_access(&got.accesses[0], 0x20000 - 8, 8, SAMPLE_STORE, 0);
    assert_int_equal(got.sink.counts.resolved + got.sink.counts.unresolved, 0);
}

static void learns_the_thread_base(void **state)
{
    struct own_tick ticks[] = {{.registers = {AT(base_held), [AX] = 0x90000}},
                               {.registers = {AT(own_counted)}}};
    assert_access(scan(state, ticks, 2).accesses, 0x90000 - 16, 8, SAMPLE_LOAD | SAMPLE_STORE,
                  OWN_TICK_NS);
    assert_int_equal(scan(state, ticks + 1, 1).sink.counts.unresolved, 1);
}

#define AREA(n) (OWN_AREAS + (n)*OWN_AREA_SIZE)

/* Of the second tick, after another thread's store or load at `address`. */
static enum blindness beside(void **state, const char *other, uint64_t address,
                             struct own_tick tick)
{
    struct own_tick ticks[] = {{.registers = {AT(other), [DI] = address}, .thread = 2}, tick};
    return scan(state, ticks, 2).blindness;
}

static void thread_local_data_is_blind_only_if_another_thread_comes_near(void **state)
{
    struct own_tick tick = {.registers = {AT(own_counted), [SP] = AREA(1) + 0x8000}, .thread = 1};
    assert_int_equal(beside(state, loaded, AREA(2) + 0x9000, tick), BLIND_NOT);
    assert_int_equal(beside(state, loaded, AREA(1) + 0x9000, tick), BLIND_NO_ADDRESS);
    assert_int_equal(beside(state, loaded, OWN_SMALL_AREA, tick), BLIND_NOT);
    tick.thread = 0;
    assert_int_equal(beside(state, loaded, AREA(2), tick), BLIND_NOT);
    assert_int_equal(beside(state, loaded, OWN_SMALL_AREA, tick), BLIND_NO_ADDRESS);
}

static void a_lost_index_is_blind_only_if_another_thread_writes_within_reach(void **state)
{
    struct own_tick tick = {.registers = {AT(chained), [BX] = AREA(1) + 0x1000, [DX] = 0x7ff}};
    assert_int_equal(beside(state, stored, AREA(1) + 0x1ff0, tick), BLIND_NO_ADDRESS);
    assert_int_equal(beside(state, loaded, AREA(1) + 0x1ff0, tick), BLIND_NOT);
    assert_int_equal(beside(state, stored, AREA(1) + 0x2100, tick), BLIND_NOT);
    assert_int_equal(beside(state, stored, AREA(1), tick), BLIND_NOT);

    /* Without a mask, it may be anywhere in the mapping. */
    for (int is_gather = 0; is_gather < 2; is_gather++) {
        tick.registers[IP] = (uintptr_t)(is_gather ? gathered : looked_up);
        tick.registers[BX] = tick.registers[DI] = AREA(1) + 0x1000;
        assert_int_equal(beside(state, stored, AREA(1), tick), BLIND_NO_ADDRESS);
        assert_int_equal(beside(state, stored, AREA(2), tick), BLIND_NOT);
        tick.registers[BX] = tick.registers[DI] = AREA(OWN_AREA_COUNT);
        assert_int_equal(beside(state, stored, AREA(2), tick), BLIND_NO_ADDRESS);
    }
}

static void an_open_join_is_blind_only_if_one_way_may_have_met_a_rival(void **state)
{
    struct own_tick tick = {.registers = {AT(unsure), [SI] = AREA(1), [DX] = AREA(2)}};
    assert_int_equal(beside(state, stored, AREA(1), tick), BLIND_NO_ADDRESS);
    assert_int_equal(beside(state, stored, AREA(2), tick), BLIND_NO_ADDRESS);
    assert_int_equal(beside(state, stored, AREA(1) + 0x100, tick), BLIND_NOT);
}

static void a_likely_way_into_a_join_is_refuted_by_an_unmapped_address(void **state)
{
    struct own_tick ticks[8];
    for (int is_mapped = 0; is_mapped < 2; is_mapped++) {
        for (size_t i = 0; i < COUNT_OF(ticks); i++)
            ticks[i] = (struct own_tick){
                .registers = {AT(skipped), [SI] = is_mapped ? AREA(1) : 0xfffffff0}};
        struct collected got = scan(state, ticks, COUNT_OF(ticks));
        assert_int_equal(got.blindness, is_mapped ? BLIND_NOT : BLIND_NO_ADDRESS);
        assert_int_equal(got.cost, is_mapped ? OWN_TICK_NS : 0);
    }
}

static void finds_the_addresses_of_unusual_operands(void **state)
{
    const unsigned locked = SAMPLE_LOAD | SAMPLE_STORE | SAMPLE_LOCKED;
    struct own_tick tick = {.registers = {AT(bit_set), [DI] = 0x10000, [SI] = 130}};
    assert_access(scan(state, &tick, 1).accesses, 0x10010, 8, locked, OWN_TICK_NS);
    tick.registers[SI] = (uint64_t)-1;
    assert_access(scan(state, &tick, 1).accesses, 0x10000 - 8, 8, locked, OWN_TICK_NS);

    tick = (struct own_tick){.registers = {AT(bit_set), [AX] = 0x1234, [BX] = 0x30000}};
    assert_access(scan(state, &tick, 1).accesses, 0x30034, 1, SAMPLE_LOAD, 0);
    tick = (struct own_tick){.registers = {AT(masked_out), [DI] = 0x10000, [SI] = 0x20000}};
    assert_int_equal(scan(state, &tick, 1).accesses[0].address, 0x10000);
    tick.registers[IP] = (uintptr_t)swapped;
    assert_access(scan(state, &tick, 1).accesses, 0x20000, 16, locked, OWN_TICK_NS);

    /* GS is not the thread's base, whatever is known of that. */
    struct own_tick ticks[] = {
        {.registers = {AT(base_held), [AX] = 0x90000}},
        {.registers = {AT(in_other_segment), [DI] = AREA(1), [SP] = AREA(1)}}};
    assert_int_equal(scan(state, ticks, 2).blindness, BLIND_NO_ADDRESS);
}

static void says_why_a_tick_is_blind(void **state)
{
    struct own_tick tick = {.registers = {[IP] = 0x1000}};
    assert_int_equal(scan(state, &tick, 1).blindness, BLIND_NO_CODE);
    assert_int_equal(scan(state, &tick, 1).sink.counts.unresolved, 1);
    tick = (struct own_tick){.registers = {AT(pointer_lost), FRAME}};
    assert_int_equal(scan(state, &tick, 1).blindness, BLIND_NO_ADDRESS);
    tick.registers[IP] = (uintptr_t)computed;
    assert_int_equal(scan(state, &tick, 1).blindness, BLIND_NOT);
}

/* Addresses in the middle of instructions make this program's own code into arbitrary code. */
static void survives_arbitrary_ticks(void **state)
{
    enum {
        COUNT = 10000,
        REACH = 1 << 16
    };
    struct own_tick *ticks = calloc(COUNT, sizeof *ticks);
    assert_non_null(ticks);
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) {
        for (size_t reg = 0; reg < OWN_REGISTERS; reg++)
            ticks[i].registers[reg] = random_next(&seed) >> random_below(&seed, 64);
        ticks[i].registers[IP] = (uintptr_t)joined + random_below(&seed, REACH);
    }
    struct scan_counts counts = scan(state, ticks, COUNT).sink.counts;
    assert_in_range(counts.resolved + counts.unresolved, 1, COUNT);
    free(ticks);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(charges_the_stalled_access_and_shows_its_neighbours),
        TEST(charges_a_fence_to_the_store_before_it),
        TEST(reads_a_lost_base_from_the_sampled_stack),
        TEST(learns_the_red_zone_only_from_ticks_that_agree),
        TEST(tells_the_way_into_a_join_by_its_branches),
        TEST(splits_a_tick_inside_a_string_copy),
        TEST(learns_the_thread_base),
        TEST(thread_local_data_is_blind_only_if_another_thread_comes_near),
        TEST(a_lost_index_is_blind_only_if_another_thread_writes_within_reach),
        TEST(an_open_join_is_blind_only_if_one_way_may_have_met_a_rival),
        TEST(a_likely_way_into_a_join_is_refuted_by_an_unmapped_address),
        TEST(finds_the_addresses_of_unusual_operands),
        TEST(says_why_a_tick_is_blind),
        TEST(survives_arbitrary_ticks),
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
