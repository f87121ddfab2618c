#include <string.h>

#include "decoder/insn/lanes.h"
#include "support/unit.h"

static enum lane_origin before(const char *code, struct vector_lane *lane)
{
    return lane_before((const uint8_t *)code, strlen(code), lane);
}

static bool is_extracted(const char *code, struct vector_lane *lane)
{
    return lane_is_extracted((const uint8_t *)code, strlen(code), lane);
}

static void the_second_pointer_of_a_pair_is_followed_to_its_load(void **state)
{
    (void)state;
    struct vector_lane lane;
    assert_true(is_extracted("\x66\x48\x0f\x7e\xc8", &lane));              /* movq %xmm1,%rax */
    assert_int_equal(before("\x0f\x29\x0c\x24", &lane), LANE_IN_REGISTER); /* movaps %xmm1,(%rsp) */
    assert_true(lane.reg == 1 && !lane.is_high);
    assert_int_equal(before("\x0f\x12\xc8", &lane), LANE_IN_REGISTER);   /* movhlps %xmm0,%xmm1 */
    assert_int_equal(before("\x66\x0f\x6f\x07", &lane), LANE_IN_MEMORY); /* movdqa (%rdi),%xmm0 */
    assert_true(lane.is_high);

    assert_true(is_extracted("\xc4\xe3\xf9\x16\xd0\x01", &lane)); /* vpextrq $1,%xmm2,%rax */
    assert_true(lane.reg == 2 && lane.is_high);
}

static void anything_else_ends_the_trail(void **state)
{
    (void)state;
    struct vector_lane lane = {0};
    assert_int_equal(before("\x66\x0f\xd4\x07", &lane), LANE_UNKNOWN); /* paddq (%rdi),%xmm0 */
    assert_int_equal(before("\xc5\xf5\xd4\xc2", &lane), LANE_UNKNOWN); /* vpaddq into %ymm0 */
    assert_int_equal(before("\xff\xd0", &lane), LANE_UNKNOWN);         /* call *%rax */
    assert_false(is_extracted("\x66\x48\x0f\x6e\xc8", &lane));         /* movq %rax,%xmm1 */
    assert_false(is_extracted("\x66\x0f\xd6\x07", &lane));             /* movq %xmm0,(%rdi) */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_second_pointer_of_a_pair_is_followed_to_its_load),
        cmocka_unit_test(anything_else_ends_the_trail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
