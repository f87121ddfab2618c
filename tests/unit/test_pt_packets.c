#include <string.h>

#include "decoder/pt/segment.h"
#include "support/random.h"
#include "support/unit.h"

#ifdef HAVE_LIBIPT
#include <intel-pt.h>
#endif

#define PSB 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82

static void an_item_is_a_tnt_outside_a_block(void **state)
{
    (void)state;
    const uint8_t bytes[] = {0x0c, 2, 0x63, 0x85, 0x0c, 1, 2, 3, 4, 2, 0xb3, 0x0c};
    struct buffer text = {0};
    ipt_dump(bytes, sizeof bytes, 0, &text);
    const char *at = buffer_text(&text);
    const char *const expected[] = {"TNT TN (2)", "BBP SZ 4-byte Type 0x5",
                                    "BIP ID 0x01 Value 0x4030201", "BEP IP:1", "TNT TN (2)"};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_non_null(at = strstr(at, expected[i]));
    buffer_free(&text);
}

static void a_payload_before_a_psb_is_not_its_start(void **state)
{
    (void)state;
    const uint8_t bytes[] = {0x2d, 2, 0x82, PSB, 2, 0x23};
    assert_int_equal(ipt_find_psb(bytes, sizeof bytes), 3);
    assert_int_equal(ipt_find_psb(bytes, 16), 16);
}

static void tick(struct ipt_clock *clock, enum ipt_packet_type type, uint64_t payload,
                 uint16_t detail)
{
    ipt_clock_update(clock,
                     &(struct ipt_packet){.type = type, .payload = payload, .detail = detail});
}

static void time_follows_each_clock(void **state)
{
    (void)state;
    const uint64_t base = BIT(56) * 3;
    struct ipt_clock clock = {.rates = {100, 2, 3, 20, true}, .reference = base + 5};
    tick(&clock, IPT_TSC, BIT(56) - 10, 0);
    assert_int_equal(clock.tsc, base - 10);
    tick(&clock, IPT_TSC, 10000, 0);
    tick(&clock, IPT_TMA, 0xff << 3 | 2, 7); /* 107 ticks into a period of 400 */
    tick(&clock, IPT_CBR, 40, 0);
    tick(&clock, IPT_CYC, 100, 0);
    assert_int_equal(clock.tsc, base + 10050);
    tick(&clock, IPT_MTC, 1, 0); /* it wraps, and one was dropped */
    assert_int_equal(clock.tsc, base + 10000 - 107 + 800);
}

static void random_bytes_make_a_sound_segment(void **state)
{
    (void)state;
    static const uint8_t likely[] = {2, 2, 2, 0x63, 0x33, 0xb3, 0x13, 0x53, 0x1d, 0x99, 0x59, 0, 4};
    struct ipt_segment segment = {0};
    uint64_t seed = 1;
    for (unsigned round = 0; round < 20000; round++) {
        uint8_t bytes[80] = {PSB};
        for (size_t i = IPT_PSB_SIZE; i < sizeof bytes; i++)
            bytes[i] = random_below(&seed, 3) ? likely[random_below(&seed, sizeof likely)]
                                              : (uint8_t)random_next(&seed);
        struct ipt_clock clock = {.rates = {100, 2, 3, 20, true}};
        assert_true(ipt_segment_prepare(&segment, bytes, sizeof bytes, clock, true));
        assert_true(segment.size <= segment.extent && segment.extent <= sizeof bytes);
        VEC_EACH (note, &segment.notes)
            assert_true(note->first_item + note->item_count <= segment.items.count);
        for (size_t i = 1; i < segment.marks.count; i++)
            assert_true(segment.marks.items[i - 1].tsc <= segment.marks.items[i].tsc);
    }
    ipt_segment_free(&segment);
}

static void packets_are_as_long_as_libipt_says(void **state)
{
    (void)state;
#ifdef HAVE_LIBIPT
    uint64_t seed = 2;
    unsigned compared = 0;
    for (unsigned round = 0; round < 20000; round++) {
        uint8_t bytes[16];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = i || round % 2 ? (uint8_t)random_next(&seed) : 2;
        struct pt_config config = {
            .size = sizeof config, .begin = bytes, .end = bytes + sizeof bytes};
        struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
        struct pt_packet theirs;
        struct ipt_packet ours;
        assert_int_equal(pt_pkt_sync_set(decoder, 0), 0);
        if (pt_pkt_next(decoder, &theirs, sizeof theirs) > 0) {
            assert_true(
                ipt_packet_read(&(struct ipt_packet_context){0}, bytes, sizeof bytes, &ours));
            assert_int_equal(ours.size, theirs.size);
            compared++;
        }
        pt_pkt_free_decoder(decoder);
    }
    assert_true(compared > 5000);
#else
    skip_because("built without libipt");
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_item_is_a_tnt_outside_a_block),
        cmocka_unit_test(a_payload_before_a_psb_is_not_its_start),
        cmocka_unit_test(time_follows_each_clock),
        cmocka_unit_test(random_bytes_make_a_sound_segment),
        cmocka_unit_test(packets_are_as_long_as_libipt_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
