/* Each of the C library's locks, inside a variable and on the heap. "lock" marks those that
 * exclude. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "expect.h"

struct all {
    long before;
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    pthread_spinlock_t spin;
    pthread_cond_t cond;
    sem_t sem;
    pthread_barrier_t barrier;
};

static struct all global;

APART void use(struct all *all);
APART void scenarios(struct all *on_heap);

APART void use(struct all *all)
{
    pthread_mutex_lock(&all->mutex);
    pthread_cond_signal(&all->cond);
    pthread_cond_broadcast(&all->cond);
    pthread_mutex_unlock(&all->mutex);
    if (pthread_mutex_trylock(&all->mutex) == 0)
        pthread_mutex_unlock(&all->mutex);
    pthread_rwlock_rdlock(&all->rwlock);
    pthread_rwlock_unlock(&all->rwlock);
    pthread_rwlock_wrlock(&all->rwlock);
    pthread_rwlock_unlock(&all->rwlock);
    pthread_spin_lock(&all->spin);
    pthread_spin_unlock(&all->spin);
    sem_post(&all->sem);
    sem_wait(&all->sem);
    sem_trywait(&all->sem);
    pthread_barrier_wait(&all->barrier);
}

APART void scenarios(struct all *on_heap)
{
    use(&global);
    use(on_heap);
}

static void prepare(struct all *all)
{
    pthread_mutex_init(&all->mutex, NULL);
    pthread_rwlock_init(&all->rwlock, NULL);
    pthread_spin_init(&all->spin, 0);
    pthread_cond_init(&all->cond, NULL);
    sem_init(&all->sem, 0, 0);
    pthread_barrier_init(&all->barrier, NULL, 1);
    EXPECT(all->mutex, "lock");
    EXPECT(all->rwlock, "lock");
    EXPECT(all->spin, "lock");
    EXPECT(all->cond, "other");
    EXPECT(all->sem, "lock");
    EXPECT(all->barrier, "other");
}

int main(void)
{
    struct all *on_heap = calloc(1, sizeof *on_heap);
    if (!on_heap)
        return 1;
    prepare(&global);
    prepare(on_heap);
    scenarios(on_heap);
    start_stepping();
    scenarios(on_heap);
    free(on_heap);
    return 0;
}
