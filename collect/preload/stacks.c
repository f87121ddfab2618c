#include "stacks.h"

#include <stdbool.h>
#include <string.h>
#include <unwind.h>

#include "linkage.h"

enum {
    MOST_FRAMES = HEAP_MOST_CALLERS + 6,
    LARGEST_SEARCHED_FRAME = 1 << 20,
};

/* The linker's bounds of this library. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

struct stack_walk {
    uintptr_t origin; /* frames up to this address are the walk's own */
    uintptr_t last_top;
    const uintptr_t *places[MOST_FRAMES];
    size_t count;
    struct callers *callers;
};

/* Where the frame from `bottom` to `top` keeps the address it returns to, or NULL. */
static const uintptr_t *find_place(uintptr_t bottom, uintptr_t top, uintptr_t address)
{
#if defined(__x86_64__) || defined(__i386__)
    const uintptr_t *place = (const uintptr_t *)top - 1;
    return top > bottom && *place == address ? place : NULL;
#else
    if (top - bottom > LARGEST_SEARCHED_FRAME)
        return NULL;
    /* The top 16 bits may hold a signature. */
    for (const uintptr_t *place = (const uintptr_t *)bottom; (uintptr_t)place < top; place++)
        if ((uint64_t)(*place ^ address) << 16 == 0)
            return place;
    return NULL;
#endif
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
    struct stack_walk *walk = argument;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    uintptr_t bottom = walk->last_top, top = _Unwind_GetCFA(context);
    walk->last_top = top;
    if (walk->count == 0 && top <= walk->origin)
        return _URC_NO_REASON;
    const uintptr_t *place = address && !interrupted ? find_place(bottom, top, address) : NULL;
    if (!place)
        return _URC_END_OF_STACK;
    walk->places[walk->count++] = place;
    if ((address < (uintptr_t)__ehdr_start || address >= (uintptr_t)_end) &&
        !linkage_is_in_standard_new(address))
        walk->callers->addresses[walk->callers->count++] = address;
    bool full = walk->count == MOST_FRAMES || walk->callers->count == HEAP_MOST_CALLERS;
    return full ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* The bucket that holds the node, or the empty one where it belongs. */
static uint16_t *find_bucket(struct stack_cache *cache, uintptr_t parent, uintptr_t word)
{
    uint64_t hash = ((uint64_t)parent * 31 + word) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
    for (;; hash++) {
        uint16_t *bucket = &cache->buckets[hash % STACK_BUCKETS];
        if (!*bucket ||
            (cache->nodes[*bucket - 1].word == word && cache->nodes[*bucket - 1].parent == parent))
            return bucket;
    }
}

static struct stack_node *find_node(struct stack_cache *cache, uintptr_t parent, uintptr_t word)
{
    uint16_t number = *find_bucket(cache, parent, word);
    return number ? &cache->nodes[number - 1] : NULL;
}

static struct stack_node *put_node(struct stack_cache *cache, uintptr_t parent, uintptr_t word,
                                   const uintptr_t *next)
{
    uint16_t *bucket = find_bucket(cache, parent, word);
    if (!*bucket)
        *bucket = (uint16_t)++cache->count;
    struct stack_node *node = &cache->nodes[*bucket - 1];
    *node = (struct stack_node){.word = word, .next = next, .parent = parent};
    return node;
}

__attribute__((noinline)) static struct stack_node *learn(struct stack_cache *cache, uintptr_t site,
                                                          uintptr_t origin, struct callers *callers)
{
    if (cache->count + MOST_FRAMES + 1 >= STACK_NODES) {
        memset(cache->buckets, 0, sizeof cache->buckets);
        memset(cache->nodes, 0, sizeof cache->nodes);
        cache->count = 0;
    }
    struct stack_walk walk = {.origin = origin, .callers = callers};
    callers->count = 0;
    _Unwind_Backtrace(visit_frame, &walk);
    struct stack_node *node = NULL;
    for (size_t i = 0; i <= walk.count; i++)
        node = put_node(cache, i ? (uintptr_t)node : site, i ? *walk.places[i - 1] : origin,
                        i < walk.count ? walk.places[i] : NULL);
    node->id = 0;
    return node;
}

__attribute__((noinline)) uint64_t *stack_identify(struct stack_cache *cache, uintptr_t site,
                                                   struct callers *callers)
{
    uintptr_t origin = (uintptr_t)__builtin_frame_address(0);
    struct stack_node **recent = &cache->recent_roots[(site ^ origin >> 4) % RECENT_ROOTS];
    struct stack_node *node = *recent;
    if (__builtin_expect(!node || node->parent != site || node->word != origin, 0))
        node = *recent = find_node(cache, site, origin);
    while (node && node->next) {
        uintptr_t word = *node->next;
        /* Nodes learnt together lie together, and trying that first lets the CPU run ahead. */
        if (__builtin_expect(node[1].word == word && node[1].parent == (uintptr_t)node, 1)) {
            node++;
            continue;
        }
        if (!node->recent_child || node->recent_child->word != word)
            node->recent_child = find_node(cache, (uintptr_t)node, word);
        node = node->recent_child;
    }
    if (!node || !node->id)
        node = learn(cache, site, origin, callers);
    /* As a tail call, `learn` would take over the frame that the walk starts from. */
    __asm__ volatile("" ::: "memory");
    return &node->id;
}
