/*
 * An opened recording. Opening walks it once, parses all but the samples and AUX data, and cuts
 * it into chunks that workers read side by side. Readers see plain records in this machine's order:
 * our compressed frames are unpacked as they are read, and pipes, perf's compressed records and the
 * other byte order are spooled to a temporary file first. Nothing changes afterwards, and every
 * function here is thread-safe.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/progress.h"
#include "base/warnings.h"
#include "perfdata/sideband.h"

/* Byte offsets of a sample's fields from the start of its record, header included; 0 if absent. */
struct sample_layout {
    uint16_t ip, tid, time, address, id, cpu, period;
    uint16_t weight, data_source, physical; /* meaningful only if `fixed` */
    uint16_t least_size;                    /* a shorter record is damaged */
    bool fixed; /* no field of varying size comes before the physical address */
};

struct perf_event {
    struct event_attr attr;
    const char *name; /* never NULL */
    const char *pmu;  /* "cpu", "ibs_op", "arm_spe_0", ...; NULL if not recorded */
    SPAN(uint64_t) ids;
    struct sample_layout layout;
    uint64_t sample_count;
    uint32_t group_leader; /* an event index: its own if it is in no group */
};

/* A run of whole records, small enough to stay in a core's cache. It never holds AUX payloads. */
struct perf_chunk {
    uint32_t stream, size;
    uint64_t position;
    uint32_t sample_count;
    uint64_t first_time; /* no sample in it is earlier */
};

enum {
    PERF_CHUNK_CAPACITY = 256 * 1024,
};

struct own_part {
    uint32_t tag, version;
    uint32_t stream;
    uint32_t packed_size; /* with its padding, if it is stored compressed; else 0 */
    uint64_t position, size;
};

struct perf_file {
    const char *path; /* as messages call it */
    bool is_pipe, is_directory, is_compressed, is_foreign_order;
    bool is_cut_short;   /* the recorder was killed, or the rest is damaged */
    bool is_unfinished;  /* of those two, the first */
    bool is_bare;        /* a trace alone, which has no records */
    bool lacks_sections; /* its header lists none */
    uint64_t size;
    const char *kcore, *kcore_kallsyms; /* paths; NULL without `--kcore` */
    struct perf_features features;
    SPAN(struct perf_event) events;
    VEC(struct perf_chunk) chunks; /* in file order */
    VEC(struct sideband_record) sideband;
    VEC(struct switch_record) switches;
    VEC(struct aux_buffer) aux_buffers; /* in file order */
    uint32_t aux_kind;                  /* enum aux_kind, or a kind we do not know */
    SPAN(uint8_t) aux_info;             /* the private words of AUXTRACE_INFO */
    struct time_conversion time_conversion;
    SPAN(struct own_part) own_parts;
    uint64_t record_counts[RECORD_TYPE_COUNT];
    uint64_t unknown_records, unknown_features;
    uint64_t damaged_records;       /* too short for their type, or samples of no known event */
    uint64_t lost_samples;          /* from LOST and LOST_SAMPLES, each loss once */
    uint64_t first_time, last_time; /* of the samples */
    struct perf_file_private *private;
};

/* `path` is a regular file or a directory. `progress` may be NULL. */
struct perf_file *perf_file_open(const char *path, const struct progress *progress,
                                 struct warnings *warnings, struct error *error);
/* The same for a copy; `name` is what messages call it. */
struct perf_file *perf_file_open_as(const char *path, const char *name,
                                    const struct progress *progress, struct warnings *warnings,
                                    struct error *error);

/* A recording's files, where they have no folder. The descriptors must outlive the recording. */
struct recording_files {
    VEC(int) descriptors; /* one; or of the directory form: data, data.0, ... */
    bool is_directory;
    int kcore, kallsyms; /* or -1 */
};

struct perf_file *perf_file_open_files(const struct recording_files *files, const char *name,
                                       const struct progress *progress, struct warnings *warnings,
                                       struct error *error);
/* A recording with nothing in it, for traces that come without perf.data. */
struct perf_file *perf_file_empty(const char *path, enum arch arch, struct error *error);
/* The same, with the file at `path` as stream 0. The caller adds the buffers and the sideband. */
struct perf_file *perf_file_open_bare(const char *path, const char *name, enum arch arch,
                                      uint32_t aux_kind, struct error *error);
void perf_file_close(struct perf_file *file);
/* Whether a file that starts with these bytes claims to be perf.data. */
bool starts_like_recording(const void *bytes, size_t size);

/* Reads a chunk, or any part of an AUX buffer. */
bool perf_file_read(const struct perf_file *file, uint32_t stream, uint64_t position, void *bytes,
                    size_t size, struct error *error);

/* The first part with this tag after `previous` (NULL to start), or NULL. */
const struct own_part *perf_file_part(const struct perf_file *file, enum own_part_tag tag,
                                      const struct own_part *previous);
bool perf_file_read_part(const struct perf_file *file, const struct own_part *part, uint64_t offset,
                         void *bytes, size_t size, struct error *error);
/* The value of `key` in PART_RECORDER, or NULL. */
const char *perf_file_recorder_value(const struct perf_file *file, const char *key);

/* A record in a chunk that has been read. It may be unaligned. */
struct perf_record {
    const uint8_t *bytes; /* from the header on */
    uint32_t type;
    uint16_t misc, size;
};

/* Takes the next record of a chunk; false at its end. */
static inline bool perf_record_next(struct cursor *chunk, struct perf_record *record)
{
    if (cursor_left(chunk) < 8)
        return false;
    record->bytes = chunk->at;
    record->type = load_u32(chunk->at);
    record->misc = load_u16(chunk->at + 4);
    record->size = load_u16(chunk->at + 6);
    return record->size >= 8 && cursor_take(chunk, record->size);
}

/* "SAMPLE", "MMAP2", ...; NULL for a type we do not know. */
const char *perf_record_name(uint32_t type);
