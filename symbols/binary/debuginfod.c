#include "symbols/binary/debuginfod.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/binary/build_id.h"

struct debuginfod {
    pthread_mutex_t lock;
    bool tried;
    void *client;
    void (*end)(void *client);
    int (*find[2])(void *client, const unsigned char *id, int id_size, char **path);
};

/* ISO C has no cast from dlsym's result to a function. */
static bool load_function(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void connect_client(struct debuginfod *debuginfod)
{
    debuginfod->tried = true;
    const char *urls = getenv("DEBUGINFOD_URLS");
    /* Never unloaded: the libraries under it do not survive that. */
    void *library = urls && *urls ? dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL) : NULL;
    void *(*begin)(void);
    if (library && load_function(library, "debuginfod_begin", &begin) &&
        load_function(library, "debuginfod_end", &debuginfod->end) &&
        load_function(library, "debuginfod_find_executable",
                      &debuginfod->find[DEBUGINFOD_EXECUTABLE]) &&
        load_function(library, "debuginfod_find_debuginfo",
                      &debuginfod->find[DEBUGINFOD_DEBUG_FILE]))
        debuginfod->client = begin();
}

struct debuginfod *debuginfod_create(void)
{
    struct debuginfod *debuginfod = calloc(1, sizeof *debuginfod);
    if (debuginfod)
        pthread_mutex_init(&debuginfod->lock, NULL);
    return debuginfod;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
    if (debuginfod && debuginfod->client)
        debuginfod->end(debuginfod->client);
    free(debuginfod);
}

char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
                       enum debuginfod_file what)
{
    pthread_mutex_lock(&debuginfod->lock);
    if (!debuginfod->tried)
        connect_client(debuginfod);
    char *path = NULL;
    if (debuginfod->client) {
        struct build_id_text text = build_id_text(id);
        /* A size of 0 says that the id is text. */
        int fd = debuginfod->find[what](debuginfod->client, (unsigned char *)text.hex, 0, &path);
        if (fd >= 0)
            close(fd);
        else
            path = NULL;
    }
    pthread_mutex_unlock(&debuginfod->lock);
    return path;
}
