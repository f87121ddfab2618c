/* Code in the style of a server, for planted recordings to point at. It is never run. */
struct buffer {
    long id, pins, hits, spare[5];
};

long lookups;

long id_of(const struct buffer *buffer);
void count_hit(struct buffer *buffer);
void unpin(struct buffer *buffer);
int is_pinned(long id);
void pin(struct buffer *buffer);
void pin_other(const struct buffer *buffer, struct buffer *other);

__attribute__((noinline)) long id_of(const struct buffer *buffer)
{
    return buffer->id;
}

__attribute__((noinline)) void count_hit(struct buffer *buffer)
{
    buffer->hits = 1;
}

__attribute__((noinline)) void unpin(struct buffer *buffer)
{
    __atomic_fetch_sub(&buffer->pins, 1, __ATOMIC_SEQ_CST);
}

__attribute__((weak)) int is_pinned(long id)
{
    return id == lookups++;
}

__attribute__((noinline)) void pin(struct buffer *buffer)
{
    if (!is_pinned(buffer->id))
        __atomic_fetch_add(&buffer->pins, 1, __ATOMIC_SEQ_CST);
}

__attribute__((noinline)) void pin_other(const struct buffer *buffer, struct buffer *other)
{
    if (!is_pinned(buffer->id))
        __atomic_fetch_add(&other->pins, 1, __ATOMIC_SEQ_CST);
}

int main(void)
{
    return 0;
}
