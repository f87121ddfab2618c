/* Linked first, so that the next unit's part of each debug section does not start at 0. */
struct job;

long first_total;

static inline long mix(long value, long rounds)
{
    for (long i = 0; i < rounds; i++)
        value = value * 31 + first_total++;
    return value;
}

long first(struct job *job, long rounds)
{
    return job ? mix(rounds, rounds) : mix(7, rounds / 2);
}
