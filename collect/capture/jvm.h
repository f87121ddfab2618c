/* Getting HotSpot to write the names of its compiled methods, which it does only when asked. */
#pragma once

#include "base/arena.h"
#include "collect/system.h"

/* Whether a command line looks as if it starts a JVM. Others keep their environment as it is. */
bool jvm_is_mentioned(char *const *command);
/* The setting that makes each JVM that a program starts write a perf map as it exits; or NULL. */
char *jvm_environment(struct arena *arena);
/* Has a running JVM write its perf map now, if jcmd is installed and can reach it. */
void jvm_ask_for_names(const struct system *system, uint32_t pid);
