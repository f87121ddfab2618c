/* The most that one recording may hold. docs/limits.md repeats these for users. */
#pragma once

#include <stdint.h>

#define LIMIT_CPUS 65536u
#define LIMIT_EVENTS 65535u
#define LIMIT_THREADS (4u << 20)
#define LIMIT_MAPPINGS (16u << 20)
#define LIMIT_CALL_DEPTH 1024u
#define LIMIT_TYPE_DEPTH 64u
#define LIMIT_WORKERS 64u
#define LIMIT_UNPACKED_BYTES (UINT64_C(256) << 30)
/* Of a vmlinux or a list of symbols that comes through a pipe. */
#define LIMIT_PIPED_SYMBOL_BYTES (UINT64_C(4) << 30)
/* Unpacked bytes per packed byte, once past the first 64 MiB. */
#define LIMIT_UNPACK_RATIO 2000u
/* Of a CoreSight snapshot folder. */
#define LIMIT_SNAPSHOT_DEVICES 1024u
#define LIMIT_SNAPSHOT_BUFFERS 256u
#define LIMIT_SNAPSHOT_DUMPS 4096u
#define LIMIT_SNAPSHOT_INI_BYTES (512u << 10)
#define LIMIT_SNAPSHOT_ALL_INI_BYTES (8192u << 10)
