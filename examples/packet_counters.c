/*
 * One thread counts packets received, another packets sent. They share no variable, yet they slow
 * each other down, because the two counters lie on one cache line.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct link_stats {
    atomic_long received;
    atomic_long sent;
};

static struct link_stats stats;

static void *receive(void *packets)
{
    for (long left = *(const long *)packets; left > 0; left--)
        atomic_fetch_add(&stats.received, 1);
    return NULL;
}

static void *transmit(void *packets)
{
    for (long left = *(const long *)packets; left > 0; left--)
        atomic_fetch_add(&stats.sent, 1);
    return NULL;
}

int main(int count, char **arguments)
{
    long packets = count > 1 ? strtol(arguments[1], NULL, 10) : 50000000;
    pthread_t receiver, transmitter;
    if (pthread_create(&receiver, NULL, receive, &packets) ||
        pthread_create(&transmitter, NULL, transmit, &packets))
        return 1;
    pthread_join(receiver, NULL);
    pthread_join(transmitter, NULL);
    fprintf(stderr, "received %ld, sent %ld\n", (long)stats.received, (long)stats.sent);
    return 0;
}
