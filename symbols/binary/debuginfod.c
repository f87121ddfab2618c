#include "symbols/binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbols/binary/build_id.h"

struct debuginfod {
    pthread_mutex_t lock;
    debuginfod_client *client; /* made on first use */
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_executable) *find_executable, *find_debuginfo;
};

/* Linked in, the library and its network libraries would cost every command 9 ms and 6 MB. */
static void begin(struct debuginfod *debuginfod)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!library)
        return;
    __typeof__(debuginfod_begin) *make_client = dlsym(library, "debuginfod_begin");
    debuginfod->end = dlsym(library, "debuginfod_end");
    debuginfod->find_executable = dlsym(library, "debuginfod_find_executable");
    debuginfod->find_debuginfo = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->client = make_client();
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
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls)
        return NULL;
    pthread_mutex_lock(&debuginfod->lock);
    if (!debuginfod->client)
        begin(debuginfod);
    char *path = NULL;
    if (debuginfod->client) {
        struct build_id_text text = build_id_text(id);
        const unsigned char *hex = (const unsigned char *)text.whole;
        /* A size of 0 says that the id is text. */
        int fd = what == DEBUGINFOD_EXECUTABLE
                     ? debuginfod->find_executable(debuginfod->client, hex, 0, &path)
                     : debuginfod->find_debuginfo(debuginfod->client, hex, 0, &path);
        if (fd >= 0)
            close(fd);
        else
            path = NULL;
    }
    pthread_mutex_unlock(&debuginfod->lock);
    return path;
}
