/*
 * tenants [ADDRESS]
 *
 * Three blocks take one address in turn: from malloc, or mapped at ADDRESS. While the second lives,
 * the file `block` holds its address; it is freed when the input ends.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define TAKE(at)                                                                                   \
    ((at) ? mmap(at, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) \
          : malloc(512))

static void give_back(void *at, void *block)
{
    if (at)
        munmap(block, 4096);
    else
        free(block);
}

int main(int count, char **words)
{
    void *at = count > 1 ? (void *)strtoul(words[1], NULL, 0) : NULL;
    FILE *note = fopen("block.new", "w");
    char *first = TAKE(at);
    usleep(300000);
    give_back(at, first);
    char *second = TAKE(at);
    fprintf(note, "%p", (void *)second);
    fflush(note);
    rename("block.new", "block");
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        ;
    give_back(at, second);
    char *third = TAKE(at);
    return first != second || second != third;
}
