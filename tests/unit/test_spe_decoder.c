#include <stdlib.h>

#include "base/files.h"
#include "base/text.h"
#include "decoder/spe/record.h"
#include "support/random.h"
#include "support/shared.h"
#include "support/unit.h"
#include "traces/plant.h"

/* Rows read "offset | bytes | packet | value", under the "bytes:" line of their fragment. */
static void test_published_fragments(void **state)
{
    (void)state;
    struct buffer file = {0}, bytes = {0}, found = {0};
    struct error error;
    char path[PATH_MAX];
    shared_path("traces/spe/fragments.txt", path);
    assert_succeeds(file_slurp(path, 1 << 20, &file, &error), &error);
    size_t rows = 0;
    for (char *rest = file.bytes, *line; (line = text_next_line(&rest));) {
        if (text_starts_with(line, "bytes: ")) {
            buffer_truncate(&bytes, 0);
            for (char *at = line + 6; *at;)
                buffer_u8(&bytes, (uint8_t)strtoul(at, &at, 16));
        } else if (line[0] == '0' && strchr(line, '|')) {
            size_t offset = strtoul(strtok(line, "|"), NULL, 16);
            strtok(NULL, "|");
            const char *name = strtok(NULL, "| "), *value = strtok(NULL, "|");
            if (value[strspn(value, " ")] == '\0')
                value = strtok(NULL, "|");
            struct spe_packet packet;
            assert_true(spe_packet_read((uint8_t *)bytes.bytes + offset, bytes.size - offset,
                                        offset, &packet));
            buffer_truncate(&found, 0);
            spe_packet_format(&found, &packet);
            assert_true(text_starts_with(found.bytes, name));
            assert_string_equal(found.bytes + strlen(name), strcmp(value, " -") != 0 ? value : "");
            rows++;
        }
    }
    assert_true(rows > 100);
    buffer_free(&file);
    buffer_free(&bytes);
    buffer_free(&found);
}

static void append_random_record(struct buffer *out, uint64_t *seed)
{
    static const uint8_t extras[][4] = {{0}, {0x20, 0x00}, {0x21, 0x98, 1, 2}, {0x22, 0x00}};
    struct plant_access access = {.op = (enum plant_op)random_below(seed, 3),
                                  .ip = random_next(seed),
                                  .address = random_next(seed),
                                  .time = random_next(seed),
                                  .tid = (uint32_t)random_next(seed)};
    if (random_below(seed, 8) == 0)
        buffer_append(out, extras[random_below(seed, COUNT_OF(extras))], 4);
    plant_spe_record(out, &access, random_below(seed, 4));
    if (random_below(seed, 10) == 0)
        out->bytes[out->size - 1 - random_below(seed, 64)] = (char)random_next(seed);
    if (random_below(seed, 30) == 0)
        buffer_truncate(out, out->size - random_below(seed, 64));
}

static void test_remembered_layouts_agree_with_parsing(void **state)
{
    (void)state;
    struct buffer trace = {0};
    uint64_t seed = 7, steps[SPE_END + 1] = {0};
    for (int i = 0; i < 50000; i++)
        append_random_record(&trace, &seed);
    size_t size = trace.size;
    assert_non_null(buffer_extend(&trace, SPE_SLACK));
    struct spe_decoder fast = {0}, slow = {0};
    spe_decoder_feed(&fast, (uint8_t *)trace.bytes, size, 0);
    spe_decoder_feed(&slow, (uint8_t *)trace.bytes, size, 0);
    while (!steps[SPE_END]) {
        struct spe_record a, b;
        enum spe_step step = spe_next(&fast, &a);
        assert_int_equal(step, spe_parse_next(&slow, &b));
        assert_int_equal(spe_position(&fast), spe_position(&slow));
        steps[step]++;
        for (enum spe_field field = 0; step == SPE_RECORD && field < SPE_FIELD_COUNT; field++) {
            assert_int_equal(spe_has(a, field), spe_has(b, field));
            assert_int_equal(spe_get(a, field), spe_get(b, field));
            assert_int_equal(a.layout->class, b.layout->class);
        }
    }
    assert_true(steps[SPE_RECORD] > 40000 && steps[SPE_DAMAGE] > 1000);
    assert_true(fast.layouts_learnt > 0 && fast.layouts_learnt < steps[SPE_RECORD] / 2);
    buffer_free(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_published_fragments),
        cmocka_unit_test(test_remembered_layouts_agree_with_parsing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
