/* Which types are primitives, and where the search for a name ends. */
#include <stdlib.h>

#include "expect.h"

/* clang-format off */
typedef struct { volatile int counter; } atomic_t;
typedef struct { atomic_t refs; } refcount_t;
typedef struct { volatile int word; } spinlock_t;
struct mutex { volatile long owner, waiters; };
typedef struct { volatile unsigned value; } pg_atomic_uint32;
typedef struct { volatile int state, waiters; } LWLock;
typedef union { LWLock lock; char pad[32]; } LWLockPadded;
struct table_lock { spinlock_t inner; volatile int holders; };
struct big_lock { volatile long first, rest[8]; };
struct pair { volatile long left, right; };
struct other_pair { volatile long up, down; };
/* clang-format on */

struct {
    atomic_t users;
    refcount_t references;
    spinlock_t spin;
    struct mutex gate;
    pg_atomic_uint32 state;
    LWLock light;
    LWLockPadded padded;
    struct table_lock table;
    struct big_lock big;
    char tag;
    long after;
} all;

volatile int one = 1;

APART static void primitives(void)
{
    all.users.counter = all.references.refs.counter = all.spin.word = 1;
    all.gate.waiters = all.state.value = all.light.waiters = all.padded.lock.waiters = 1;
    all.big.first = all.table.holders = 1;
    *(volatile char *)(&all.tag + one) = 1;
}

APART static void local_pointer(volatile long *p)
{
    *p = 1;
}

APART static void either(struct pair *pair, int flag)
{
    *(flag ? &pair->left : &pair->right) = 1;
}

APART static void past_the_end(struct pair *pair)
{
    ((volatile long *)pair)[3] = 1;
}

APART static void cast(struct pair *pair)
{
    ((struct other_pair *)pair)->down = 1;
}

#define PASS(name, next)                                                                           \
    APART static void name(void *p)                                                                \
    {                                                                                              \
        next(p);                                                                                   \
        one = 1;                                                                                   \
    }

APART static void store(void *p)
{
    *(volatile long *)p = 1;
}

PASS(first, store)
PASS(second, first)
PASS(third, second)
PASS(fourth, third)
PASS(fifth, fourth)
PASS(sixth, fifth)
PASS(seventh, sixth)
PASS(eighth, seventh)

APART static void typed(struct pair *near, struct pair *far)
{
    seventh(near);
    eighth(far);
    one = 1;
}

#line 1 "/home/user/.cargo/registry/src/crate/wrapper.h"
static inline void from_registry(void)
{
    *(volatile long *)&all.after = 1;
}
#line 99 "rules.c"

APART static void scenarios(void **blocks)
{
    primitives();
    local_pointer(blocks[0]);
    either(blocks[1], one);
    past_the_end(blocks[2]);
    cast(blocks[3]);
    typed(blocks[4], blocks[5]);
    from_registry();
}

int main(void)
{
    void *blocks[6];
    for (int i = 0; i < 6; i++)
        blocks[i] = calloc(4, sizeof(long));
    EXPECT(all.users, "all.users");
    EXPECT(all.references, "all.references");
    EXPECT(all.spin, "all.spin");
    EXPECT(all.gate, "all.gate");
    EXPECT(all.state, "all.state");
    EXPECT(all.light, "all.light");
    EXPECT(all.padded, "all.padded");
    EXPECT(all.table.holders, "all.table.holders");
    EXPECT(all.big.first, "all.big.first");
    EXPECT(*(char(*)[7])(&all.tag + 1), "all.(padding)");
    EXPECT(all.after, "all.after");
    EXPECT(*(long *)blocks[0], "*p in local_pointer()");
    EXPECT(*(long *)blocks[1], "-");
    EXPECT(((long *)blocks[2])[3], "-");
    EXPECT(((long *)blocks[3])[1], "struct pair.right");
    EXPECT(*(long *)blocks[4], "struct pair.left");
    EXPECT(*(long *)blocks[5], "-");
    start_stepping();
    scenarios(blocks);
}
