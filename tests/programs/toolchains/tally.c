/* Never run: each function has one atomic instruction for samples to be planted on. */
#define ADD(place) __atomic_fetch_add(&(place), 1, __ATOMIC_SEQ_CST)

struct tally {
    long left, right;
};

struct job {
    long done, failed;
    struct job *next;
};

static _Alignas(64) struct tally tally;

static inline void count_left(void)
{
    ADD(tally.left);
}

void add_left(void)
{
    count_left();
}

void add_right(void)
{
    ADD(tally.right);
}

void finish(struct job *job)
{
    for (; job; job = job->next)
        ADD(job->done);
}

/* Only a list of locations says what the pointer is. */
void fail(void **list)
{
    for (struct job *job = *list; job; job = job->next)
        ADD(job->failed);
}

#ifdef DROPPED
#define FOUR(code) code code code code
void never_called(volatile int *word)
{
    FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(*word = *word;))))))
}
#endif

void (*volatile kept[4])(void);

int main(void)
{
    kept[0] = add_left;
    kept[1] = add_right;
    kept[2] = (void (*)(void))finish;
    kept[3] = (void (*)(void))fail;
    return 0;
}
