#include "symbols/binary/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbols/binary/build_id.h"

struct debuginfod {
    pthread_mutex_t lock;
    debuginfod_client *client; /* made on first use */
};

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
        debuginfod_end(debuginfod->client);
    free(debuginfod);
}

char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
                       enum debuginfod_file what)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls)
        return NULL;
    pthread_mutex_lock(&debuginfod->lock);
    if (!debuginfod->client)
        debuginfod->client = debuginfod_begin();
    char *path = NULL;
    if (debuginfod->client) {
        struct build_id_text text = build_id_text(id);
        const unsigned char *hex = (const unsigned char *)text.whole;
        /* A size of 0 says that the id is text. */
        int fd = what == DEBUGINFOD_EXECUTABLE
                     ? debuginfod_find_executable(debuginfod->client, hex, 0, &path)
                     : debuginfod_find_debuginfo(debuginfod->client, hex, 0, &path);
        if (fd >= 0)
            close(fd);
        else
            path = NULL;
    }
    pthread_mutex_unlock(&debuginfod->lock);
    return path;
}
