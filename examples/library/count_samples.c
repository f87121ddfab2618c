/* Counts a recording's memory samples by mode. Usage: count_samples [FILE [ITRACE]] */
#include <auxc2c/auxc2c.h>
#include <stdio.h>

struct tally {
    unsigned long user, kernel, with_registers;
};

static int count_sample(void *context, const struct auxc2c_sample *sample)
{
    struct tally *tally = context;
    if (sample->kind == AUXC2C_SAMPLE_MEMORY) {
        ++*(sample->flags & AUXC2C_KERNEL ? &tally->kernel : &tally->user);
        tally->with_registers += sample->register_mask != 0;
    }
    return 0;
}

int main(int count, char **arguments)
{
    struct auxc2c_error error = {.size = sizeof error};
    struct auxc2c_recording *recording = NULL;
    struct tally tally = {0};
    int failed = auxc2c_open(count > 1 ? arguments[1] : "perf.data", NULL, &recording, &error) ||
                 auxc2c_set_itrace(recording, count > 2 ? arguments[2] : "M", 0, &error) ||
                 auxc2c_read_samples(recording, count_sample, &tally, &error);
    auxc2c_close(recording);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    printf("%lu user, %lu kernel, %lu with registers\n", tally.user, tally.kernel,
           tally.with_registers);
    return 0;
}
