#include "collect/capture/jvm.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 15000,
    CHECK_EVERY_MS = 20,
};

bool jvm_is_mentioned(char *const *command)
{
    static const char *const signs[] = {"java", ".jar", "mvn", "gradle", "kotlin", "scala", "sbt"};
    for (; *command; command++)
        for (size_t i = 0; i < COUNT_OF(signs); i++)
            if (strstr(*command, signs[i]))
                return true;
    return false;
}

char *jvm_environment(struct arena *arena)
{
    /* Before Java 16 the option is unknown. The user's own options come last, and so win. */
    const char *own = getenv("JAVA_TOOL_OPTIONS");
    return arena_printf(arena,
                        "JAVA_TOOL_OPTIONS=-XX:+IgnoreUnrecognizedVMOptions "
                        "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit%s%s",
                        own ? " " : "", own ? own : "");
}

/* jcmd announces itself with SIGQUIT, which would kill a JVM that has no handler for it. */
static bool handles_quit(const struct system *system, uint32_t pid)
{
    struct buffer text = {0};
    read_text(&text, "%s/%u/status", system->procfs, pid);
    const char *caught = find_field(buffer_text(&text), "SigCgt");
    bool handles = caught && (strtoull(caught, NULL, 16) & BIT(SIGQUIT - 1));
    buffer_free(&text);
    return handles;
}

static pid_t spawn_silently(char *const *arguments)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return 0;
    int failure = 0;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        failure |= posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    pid_t child = 0;
    if (!failure)
        failure = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? 0 : child;
}

void jvm_ask_for_names(const struct system *system, uint32_t pid)
{
    if (!handles_quit(system, pid))
        return;
    char number[16];
    snprintf(number, sizeof number, "%u", pid);
    pid_t child = spawn_silently((char *const[]){"jcmd", number, "Compiler.perfmap", NULL});
    for (int waited = 0; child && waitpid(child, NULL, WNOHANG) == 0; waited += CHECK_EVERY_MS) {
        if (waited >= PATIENCE_MS)
            kill(child, SIGKILL);
        poll(NULL, 0, CHECK_EVERY_MS);
    }
}
