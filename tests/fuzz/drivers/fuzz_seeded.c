/*
 * fuzz_seeded TARGET FOLDER COUNT FILE...
 *
 * Runs a target on each file, and then on COUNT truncated or corrupted copies, always the same
 * ones. It needs no libFuzzer. After a fault, FOLDER/TARGET.last holds the input.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "support/random.h"

enum {
    LARGEST_SEED = 16 << 20,
    SECONDS_FOR_ONE = 60,
};

/* Sizes, counts and offsets go wrong at the edges of their types. */
static uint64_t awkward_number(uint64_t *seed, uint64_t old)
{
    uint64_t edge = BIT(8 * (1 + random_below(seed, 8)) - 1);
    const uint64_t numbers[] = {0, 1, edge, edge - 1, 2 * edge - 1, old + 1, old - 1, old + 8};
    return numbers[random_below(seed, COUNT_OF(numbers))];
}

static void damage(uint64_t *seed, struct buffer *input)
{
    size_t at = random_below(seed, input->size), left = input->size - at;
    size_t width = (size_t)1 << random_below(seed, 4);
    size_t from = random_below(seed, input->size);
    uint64_t number = 0;
    switch (random_below(seed, 8)) {
    case 0:
        buffer_truncate(input, at);
        break;
    case 1:
        memmove(input->bytes + at, input->bytes + from,
                random_below(seed, min_u64(64, min_u64(left, input->size - from))));
        break;
    case 2:
    case 3:
        ((uint8_t *)input->bytes)[at] ^= (uint8_t)BIT(random_below(seed, 8));
        break;
    default:
        /* Aligned from the end, since some inputs begin with a byte that chooses an action. */
        at = input->size - min_u64((left + width - 1) / width * width, input->size);
        width = min_u64(width, input->size - at);
        memcpy(&number, input->bytes + at, width);
        number = awkward_number(seed, number);
        memcpy(input->bytes + at, &number, width);
    }
}

static void run(fuzz_fn *target, const struct buffer *input, int last)
{
    fuzz_require(pwrite(last, input->bytes, input->size, 0) == (ssize_t)input->size &&
                     ftruncate(last, (off_t)input->size) == 0,
                 "to save the input");
    /* An exact copy, so that a sanitizer sees a read past its end. */
    uint8_t *bytes = malloc(max_u64(input->size, 1));
    fuzz_require(bytes, "memory");
    memcpy(bytes, buffer_text(input), input->size);
    alarm(SECONDS_FOR_ONE);
    target(bytes, input->size);
    free(bytes);
}

int main(int count, char **words)
{
    uint64_t copies, seed = 1;
    fuzz_require(count > 4 && text_to_u64(words[3], &copies), "TARGET FOLDER COUNT FILE...");
    fuzz_fn *target = fuzz_target_named(words[1]);
    sandbox_enter(words[2]);
    struct buffer input = {0};
    buffer_printf(&input, "%s/%s.last", words[2], words[1]);
    int last = open(buffer_text(&input), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    size_t files = (size_t)count - 4;
    for (size_t i = 0; i < files + copies; i++) {
        struct error error;
        buffer_truncate(&input, 0);
        fuzz_require(file_slurp(words[4 + i % files], LARGEST_SEED, &input, &error),
                     "the files to be inside the folder");
        for (uint64_t n = i < files ? 0 : 1 + random_below(&seed, 6); n && input.size; n--)
            damage(&seed, &input);
        run(target, &input, last);
    }
    printf("%zu\n", files + (size_t)copies);
    buffer_free(&input);
    close(last);
    return 0;
}
