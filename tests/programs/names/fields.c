/* Globals, and heap, stack and shared data, in C. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "expect.h"

#define ADD(x) __atomic_fetch_add(&(x), 1, __ATOMIC_SEQ_CST)

typedef struct {
    volatile unsigned value;
} db_atomic_uint32;

typedef struct Latch {
    short group;
    db_atomic_uint32 state;
} Latch;

typedef struct Page {
    long tag;
    db_atomic_uint32 state;
    Latch content;
} Page;

typedef union {
    Page page;
    char pad[64];
} PaddedPage;

typedef union {
    Latch latch;
    char pad[128];
} LatchPadded;

struct shard {
    long items;
    pthread_mutex_t lock;
    _Atomic long hits;
};

struct slot {
    volatile long sum, count;
};

struct job {
    long id;
    const volatile unsigned char *volatile input;
    long spare[3];
    volatile long low, high;
};

struct node {
    struct node *next;
    volatile int visits;
};

struct table {
    long size;
    volatile long buckets[16];
    struct slot rows[];
};

struct board {
    long count;
    struct slot seats[];
};

struct wide {
    char skip[520];
    volatile long last;
};

struct header {
    long kind, length;
};

struct {
    long skip;
    struct shard shards[4];
    struct {
        volatile int inner;
    };
    volatile short grid[3][5];
    union {
        char bytes[8];
        volatile long word;
    } either;
    union {
        volatile long count;
        volatile double mean;
    } alike;
    struct {
        volatile unsigned char ready : 1, done : 7;
        volatile unsigned char level : 8;
    } flags;
} pool;

volatile long per_thread[2] = {1, 2};
struct slot *slots;
struct job *jobs;
struct wide *wides;
PaddedPage *pages;
LatchPadded *partitions;
extern volatile long *sums;
extern volatile long in_library[4];
volatile int one = 1;

APART volatile long *local_static(void)
{
    static volatile long calls;
    return &calls;
}

APART void globals(int me)
{
    per_thread[me]++;
    pool.shards[3].hits++;
    pool.inner++;
    pool.grid[2][me]++;
    pool.either.word++;
    pool.alike.mean = 1;
    pool.flags.done = 3;
    ++*local_static();
    in_library[2]++;
    pthread_mutex_lock(&pool.shards[me].lock);
    pthread_mutex_unlock(&pool.shards[me].lock);
}

APART void through_local(int me)
{
    struct slot *s = &slots[me];
    for (int i = 0; i < 2 * me; i++)
        s->sum += i, s->count++;
}

APART void through_global(int me)
{
    slots[me + 1].count++;
    slots[3].sum++;
    wides[me].last++;
    sums[me]++;
}

APART void through_member(int me)
{
    for (int i = 0; i < 2 * me; i++)
        jobs[me].low += jobs[me].input[i & 255];
}

APART void along_list(struct node *first)
{
    for (struct node *at = first; at; at = at->next)
        at->visits++;
}

APART void along_array(struct slot *all, int count)
{
    for (int i = 0; i < count; i++)
        all[i].count++;
}

APART void inside_arrays(struct table *table, int me)
{
    table->buckets[me]++;
    table->rows[me].sum++;
}

static inline void atomic_add(volatile db_atomic_uint32 *counter)
{
    ADD(counter->value);
}

APART void latch_acquire(Latch *latch)
{
    atomic_add(&latch->state);
}

APART void pin(int me)
{
    Page *page = &pages[me].page;
    atomic_add(&page->state);
    latch_acquire(&page->content);
    latch_acquire(&partitions[me].latch);
    page->tag++;
}

APART void unlock_shard(struct shard *shard)
{
    pthread_mutex_unlock(&shard->lock);
}

APART void locked(struct shard *shard)
{
    pthread_mutex_lock(&shard->lock);
    shard->hits++;
    unlock_shard(shard);
    shard->items++;
}

APART void bare_lock(void *argument)
{
    pthread_mutex_lock(argument);
    pthread_mutex_unlock(argument);
    one = 1;
}

APART void untyped(void *argument)
{
    ADD(((struct slot *)argument)->count);
}

/* None of these may be taken for a field of the pointer's own type. */
APART void misleading(struct header *header, struct slot *either, char *bytes, int me)
{
    ADD(*(long *)(header + 1));
    ADD(*(me ? &either->count : &either->sum));
    ADD(*(long *)(bytes + 8));
}

/* The stride is a multiple of the size of the record, but there are no more records. */
APART void past_the_end(struct board *board, long me)
{
    board->seats[me].count++;
}

APART void scenarios(struct node *list, struct slot *array, struct table *table,
                     struct shard *shard, void **raw, struct slot *on_stack)
{
    globals(one);
    through_local(one);
    through_global(one);
    through_member(one);
    along_list(list);
    along_array(array, 3 * one);
    inside_arrays(table, one);
    past_the_end(raw[4], one);
    pin(one);
    locked(shard);
    bare_lock(raw[0]);
    untyped(&on_stack[one]);
    misleading(raw[1], raw[2], raw[3], one);
    one = 1;
}

int main(void)
{
    slots = calloc(4, sizeof *slots);
    jobs = calloc(2, sizeof *jobs);
    wides = calloc(2, sizeof *wides);
    sums = calloc(2, sizeof *sums);
    pages = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    partitions = calloc(2, sizeof *partitions);
    jobs[1].input = calloc(256, 1);
    struct node *list = calloc(2, sizeof *list);
    struct slot *array = calloc(3, sizeof *array), on_stack[2] = {{0, 0}, {0, 0}};
    struct table *table = calloc(1, sizeof *table + 2 * sizeof(struct slot));
    struct shard *shard = calloc(1, sizeof *shard);
    struct board *board = calloc(1, sizeof *board + 2 * sizeof(struct slot));
    void *raw[] = {calloc(1, 64), calloc(1, 64), calloc(1, 64), calloc(1, 64), board};
    list->next = list + 1;

    EXPECT(per_thread[1], "per_thread[1]");
    EXPECT(pool.shards[3].hits, "pool.shards[3].hits");
    EXPECT(pool.shards[1].lock, "pool.shards[1].lock");
    EXPECT(pool.inner, "pool.inner");
    EXPECT(pool.grid[2][1], "pool.grid[2][1]");
    EXPECT(pool.alike, "pool.alike");
    EXPECT(pool.either, "pool.either.word");
    EXPECT(pool.flags, "pool.flags.ready/done|pool.flags.ready/done/level");
    EXPECT(*local_static(), "calls");
    EXPECT(in_library[2], "in_library[2]");
    EXPECT(slots[1].sum, "struct slot.sum");
    EXPECT(slots[1].count, "struct slot.count");
    EXPECT(slots[2].count, "struct slot.count");
    EXPECT(slots[3].sum, "struct slot.sum");
    EXPECT(wides[1].last, "struct wide.last");
    EXPECT(sums[1], "sums[]");
    EXPECT(jobs[1].low, "struct job.low");
    EXPECT(jobs[1].input, "struct job.input");
    EXPECT(jobs[1].input[1], "struct job.input[]");
    EXPECT(list[1].visits, "struct node.visits");
    EXPECT(array[2].count, "struct slot.count");
    EXPECT(table->buckets[1], "struct table.buckets[]");
    EXPECT(table->rows[1].sum, "struct table.rows[].sum");
    EXPECT(board->seats[1].count, "struct board.seats[].count");
    EXPECT(pages[1].page.state, "Page.state");
    EXPECT(pages[1].page.content, "Page.content");
    EXPECT(partitions[1], "partitions[]");
    EXPECT(shard->lock, "struct shard.lock");
    EXPECT(shard->hits, "struct shard.hits");
    EXPECT(*(pthread_mutex_t *)raw[0], "pthread_mutex_t in bare_lock()");
    EXPECT(on_stack[1].count, "struct slot.count");
    EXPECT(((long *)raw[1])[2], "-");
    EXPECT(((long *)raw[2])[1], "-|struct slot.count");
    EXPECT(((long *)raw[3])[1], "-");
    start_stepping();
    scenarios(list, array, table, shard, raw, on_stack);
    return 0;
}
