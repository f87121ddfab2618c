#include <stdlib.h>
#include <string.h>

#include "decoder/etm/decoder.h"
#include "decoder/etm/frames.h"
#include "support/random.h"
#include "support/unit.h"
#include "traces/etm_writer.h"

/* Takes `frames` in steps of `step` bytes, and returns how many barriers there were. */
static unsigned unframe(const struct buffer *frames, enum etm_format format, uint8_t id,
                        size_t step, struct buffer *out)
{
    struct etm_frames state = {.format = format, .wanted = id};
    unsigned barriers = 0;
    for (size_t at = 0, size; at < frames->size; barriers += state.is_at_barrier) {
        uint8_t bytes[64 + ETM_FRAME_SIZE];
        at += etm_frames_take(&state, (const uint8_t *)frames->bytes + at,
                              min_u64(step, frames->size - at), bytes, &size);
        buffer_append(out, bytes, size);
    }
    return barriers;
}

/* As a trace port sends frames, with sync marks, in a probe's blocks of 504 + 8 bytes. */
static void send_through_port(const struct buffer *frames, uint64_t *seed, struct buffer *out)
{
    struct buffer port = {0};
    buffer_append(&port, "\x21\x55\xff\xff\xff\x7f", 6);
    for (size_t at = 0; at < frames->size; at += 2) {
        if (at % ETM_FRAME_SIZE == 0 && random_below(seed, 3) == 0)
            buffer_append(&port, "\xff\xff\xff\x7f", 4);
        if (random_below(seed, 9) == 0)
            buffer_append(&port, "\xff\x7f", 2);
        buffer_append(&port, frames->bytes + at, 2);
    }
    for (size_t at = 0; at < port.size; at += 504) {
        buffer_append(out, port.bytes + at, min_u64(504, port.size - at));
        if (port.size - at >= 504)
            buffer_append(out, "metadata", 8);
    }
    buffer_free(&port);
}

static void frames_give_back_each_stream(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        uint8_t bytes[3][400];
        struct etm_stream streams[3];
        for (uint8_t i = 0; i < 3; i++) {
            for (size_t at = 0; at < sizeof bytes[i]; at++)
                bytes[i][at] = (uint8_t)random_next(&seed);
            streams[i] = (struct etm_stream){(uint8_t)(1 + 0x37 * i), bytes[i],
                                             1 + random_below(&seed, sizeof bytes[i])};
        }
        struct buffer frames = {0}, port = {0}, out = {0};
        etm_write_frames(&frames, streams, 3, 2 + random_below(&seed, 40));
        send_through_port(&frames, &seed, &port);
        for (size_t i = 0; i < 6; i++) {
            const struct etm_stream *stream = &streams[i / 2];
            size_t step = 1 + random_below(&seed, 32);
            buffer_truncate(&out, 0);
            if (i % 2)
                unframe(&port, ETM_DSTREAM, stream->trace_id, 2 * step, &out);
            else
                unframe(&frames, ETM_FRAMES, stream->trace_id, step, &out);
            assert_int_equal(out.size, stream->size);
            assert_memory_equal(out.bytes, stream->bytes, stream->size);
        }
        buffer_free(&frames);
        buffer_free(&port);
        buffer_free(&out);
    }
}

static void a_barrier_forgets_the_id(void **state)
{
    (void)state;
    struct buffer frames = {0}, out = {0};
    etm_write_frames(&frames, &(struct etm_stream){5, "fourteen bytes", 14}, 1, 14);
    for (int i = 0; i < 4; i++)
        buffer_append(&frames, "\xff\xff\xff\x7f", 4);
    buffer_extend(&frames, ETM_FRAME_SIZE);
    assert_int_equal(unframe(&frames, ETM_FRAMES, 5, 64, &out), 1);
    assert_int_equal(out.size, 14);
    buffer_free(&frames);
    buffer_free(&out);
}

#ifdef HAVE_OPENCSD

#include <opencsd/c_api/opencsd_c_api.h>

#define RET 0xd65f03c0u

struct tally {
    unsigned ranges, damages;
};

static void count_event(void *context, const struct etm_event *event)
{
    struct tally *tally = context;
    tally->ranges += event->kind == ETM_RANGE && event->start == 0x5000;
    tally->damages += event->kind == ETM_BAD_PACKET;
}

static size_t read_returns(void *context, unsigned spaces, uint64_t address, uint8_t *bytes,
                           size_t size)
{
    (void)context, (void)spaces;
    size = address < 0x8000 ? min_u64(size, 4) : 0;
    memcpy(bytes, &(uint32_t){RET}, size);
    return size;
}

/* Decodes a good start, then `damage`, then a fresh start that runs one instruction at 0x5000. */
static struct tally decode_around(struct etm_unit unit, const void *damage, size_t size)
{
    struct tally tally = {0};
    struct etm_writer writer = {0};
    etm_write_sync(&writer);
    etm_write_instruction(&writer, 1, 0x4000, RET, 0x4100);
    buffer_append(&writer.out, damage, size);
    for (int i = 0; i < 2; i++)
        etm_write_sync(&writer);
    etm_write_instruction(&writer, 1, 0x5000, RET, 0x4100);
    buffer_append(&writer.out, "\x2d\x01", unit.idr[8] ? 2 : 0);
    struct etm_decoder *decoder =
        etm_decoder_create(&unit, (struct etm_client){count_event, read_returns, &tally});
    assert_non_null(decoder);
    etm_decoder_feed(decoder, (const uint8_t *)writer.out.bytes, writer.out.size);
    etm_decoder_restart(decoder);
    etm_decoder_destroy(decoder);
    buffer_free(&writer.out);
    return tally;
}

static struct etm_unit ete_unit(uint32_t most_speculated)
{
    const uint32_t return_stack = 1 << 12, q_elements = 3 << 15;
    return (struct etm_unit){.protocol = ETM_ETE,
                             .config = return_stack,
                             .idr = {ETM_WRITER_IDR0 | q_elements, ETM_WRITER_ETE_IDR1,
                                     ETM_WRITER_IDR2, [8] = most_speculated},
                             .extension = ETM_WRITER_ETE_DEVARCH};
}

static void packets_that_opencsd_cannot_survive_are_damage(void **state)
{
    (void)state;
    static const struct {
        const char *bytes;
        uint32_t most_speculated;
        bool is_valid; /* and survived since OpenCSD 1.4.1 */
    } cases[] = {
        {"\x06\x1d\x2d\x01", 0, false},        /* an exception, committed without its address */
        {"\x06\x1d\x80\x2d\x01", 0, false},    /* the same after a context */
        {"\xac\x01\x2d\x01", 0, false},        /* a Q element likewise */
        {"\x2e\x05", 8, false},                /* more cancelled than there is */
        {"\xf7\x02\x01\x2e\x01", 8, true},     /* a cancel across a timestamp */
        {"\xf7\x95\x01\x95\x02\x30", 8, true}, /* a mispredict across addresses */
        {"\xf7\x06\x1d\x95\x01", 0, false},    /* a return with nothing on the return stack */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct tally tally = decode_around(ete_unit(cases[i].most_speculated), cases[i].bytes,
                                           strlen(cases[i].bytes));
        bool is_survived = cases[i].is_valid && ocsd_get_version() >= 0x010401;
        if (is_survived ? tally.damages != 0 : tally.damages != 1 || tally.ranges != 1)
            fail_msg("case %zu: %u damages, %u ranges after", i, tally.damages, tally.ranges);
    }
    assert_int_equal(decode_around(ete_unit(0), "", 0).damages, 0);
}

static void count_holes(void *context, const struct etm_event *event)
{
    *(unsigned *)context += event->kind == ETM_NO_CODE;
}

static void an_exception_does_not_return_to_a_hole(void **state)
{
    (void)state;
    /* A return to 0x9000 and a branch there; then an interrupt, after or before that address. */
    static const struct {
        const char *bytes;
        unsigned holes;
    } cases[] = {
        {"\xf7\x06\x1d\x95\x10", 1},
        {"\xf7\x06\x1d\x95\x81\x41", 1},
        {"\xf7\x90\x06\x1d\x95\x10", 2}, /* the trace says that the flow came back */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        unsigned holes = 0;
        struct etm_unit unit = ete_unit(0);
        unit.config = 0;
        struct etm_writer writer = {0};
        etm_write_sync(&writer);
        etm_write_instruction(&writer, 1, 0x4000, RET, 0x9000);
        buffer_puts(&writer.out, cases[i].bytes);
        struct etm_decoder *decoder =
            etm_decoder_create(&unit, (struct etm_client){count_holes, read_returns, &holes});
        assert_non_null(decoder);
        etm_decoder_feed(decoder, (const uint8_t *)writer.out.bytes, writer.out.size);
        etm_decoder_restart(decoder);
        etm_decoder_destroy(decoder);
        buffer_free(&writer.out);
        assert_int_equal(holes, cases[i].holes);
    }
}

static void decoding_resumes_after_any_bytes(void **state)
{
    (void)state;
    static const uint8_t likely[] = {0x06, 0x1d, 0x95, 0xf7, 0xf6, 0x2d, 0x2e,
                                     0x2f, 0x30, 0xac, 0x80, 0x02, 0x01, 0x04};
    unsigned resumed = 0;
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        uint8_t bytes[12];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = random_below(&seed, 4) ? likely[random_below(&seed, sizeof likely)]
                                              : (uint8_t)random_next(&seed);
        resumed += decode_around(ete_unit(round % 2 ? 8 : 0), bytes, sizeof bytes).ranges != 0;
    }
    /* The rest is still waiting to be committed, or lost both synchronisations to the damage. */
    assert_in_range(resumed, 800, 1000);
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_give_back_each_stream),
        cmocka_unit_test(a_barrier_forgets_the_id),
#ifdef HAVE_OPENCSD
        cmocka_unit_test(packets_that_opencsd_cannot_survive_are_damage),
        cmocka_unit_test(an_exception_does_not_return_to_a_hole),
        cmocka_unit_test(decoding_resumes_after_any_bytes),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
