#include "collect/capture/jvm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 2,
    LONGEST_LINE = 4096,
    MOST_LINES = 1 << 22,
};

/* Anyone may put a socket in /tmp, so the kernel is asked who listens on it. */
static int connect_to_jvm(int tmp_folder, uint32_t pid, uint32_t inner_pid)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/.java_pid%u", tmp_folder,
             inner_pid);
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    struct ucred peer;
    socklen_t size = sizeof peer;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
         setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
         connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
         getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == (pid_t)pid))
        return fd;
    close(fd);
    return -1;
}

/* "ID LEVEL STATE Class.method(DESCRIPTOR) [HEADER, START - END]" */
static void parse_method(char *line, uint32_t pid, jit_name_fn *take, void *context)
{
    char *bounds = strrchr(line, '[');
    char *start = bounds ? strchr(bounds, ',') : NULL, *dash = start ? strchr(start, '-') : NULL;
    if (!dash || bounds == line)
        return;
    struct jit_name name = {.pid = pid, .start = strtoull(start + 1, NULL, 16)};
    uint64_t end = strtoull(dash + 1, NULL, 16);
    if (end <= name.start)
        return;
    bounds[-1] = '\0';
    name.name = line + strspn(line, "-0123456789 ");
    name.size = end - name.start;
    take(context, &name);
}

void jvm_list_methods(int tmp_folder, uint32_t pid, uint32_t inner_pid, jit_name_fn *take,
                      void *context)
{
    /* The protocol's version, a command and three arguments. Unlike perfmap, it writes no file. */
    static const char request[] = "1\0jcmd\0Compiler.codelist\0\0";
    int fd = connect_to_jvm(tmp_folder, pid, inner_pid);
    if (fd < 0)
        return;
    bool asked = send(fd, request, sizeof request, MSG_NOSIGNAL) == sizeof request;
    FILE *answer = asked ? fdopen(fd, "r") : NULL;
    if (!answer) {
        close(fd);
        return;
    }
    char line[LONGEST_LINE];
    for (size_t count = 0; count < MOST_LINES && fgets(line, sizeof line, answer); count++)
        parse_method(line, pid, take, context);
    fclose(answer);
}
