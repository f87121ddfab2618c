#include "decoder/etm/frames.h"

#include "base/cursor.h"

enum {
    PROBE_BLOCK = 512,
    PROBE_PAYLOAD = 504,
};

static inline uint8_t *keep(struct etm_frames *frames, uint8_t id, uint8_t byte, uint8_t *out)
{
    frames->has_data[id] = true;
    if (id == frames->wanted && id)
        *out++ = byte;
    return out;
}

/*
 * An even byte with its low bit set changes the id. The last byte has a bit for each even one: the
 * data's own low bit, or that the change holds only after the byte that follows.
 */
static uint8_t *unpack(struct etm_frames *frames, const uint8_t *frame, uint8_t *out)
{
    static const uint8_t id_bits[ETM_FRAME_SIZE] = {1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0};
    if (!((load_u64(frame) | load_u64(frame + 8)) & load_u64(id_bits))) {
        frames->has_data[frames->current] = true;
        if (frames->current != frames->wanted || !frames->current)
            return out;
        memcpy(out, frame, ETM_FRAME_SIZE - 1);
        for (unsigned i = 0; i < ETM_FRAME_SIZE; i += 2)
            out[i] |= (frame[ETM_FRAME_SIZE - 1] >> (i / 2)) & 1;
        return out + ETM_FRAME_SIZE - 1;
    }
    for (unsigned i = 0; i < ETM_FRAME_SIZE; i += 2) {
        uint8_t flag = (frame[ETM_FRAME_SIZE - 1] >> (i / 2)) & 1, before = frames->current;
        if (frame[i] & 1)
            frames->current = frame[i] >> 1;
        else
            out = keep(frames, before, frame[i] | flag, out);
        if (i + 2 < ETM_FRAME_SIZE)
            out = keep(frames, flag ? before : frames->current, frame[i + 1], out);
    }
    return out;
}

static bool is_barrier(const uint8_t *frame)
{
    static const uint8_t sync[] = {0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0x7f};
    return memcmp(frame, sync, sizeof sync) == 0 && memcmp(frame + 8, sync, sizeof sync) == 0;
}

static size_t take_aligned(struct etm_frames *frames, const uint8_t *bytes, size_t size,
                           uint8_t **out)
{
    size_t at = 0;
    while (at < size && !frames->is_at_barrier) {
        const uint8_t *frame = bytes + at;
        size_t part = min_u64(ETM_FRAME_SIZE - frames->filled, size - at);
        at += part;
        if (part < ETM_FRAME_SIZE) {
            memcpy(frames->frame + frames->filled, frame, part);
            frames->filled = (unsigned)(frames->filled + part) % ETM_FRAME_SIZE;
            if (frames->filled)
                break;
            frame = frames->frame;
        }
        frames->is_at_barrier = is_barrier(frame);
        if (frames->is_at_barrier)
            frames->current = 0;
        else
            *out = unpack(frames, frame, *out);
    }
    return at;
}

/* A port fills idle time with FF 7F anywhere, and with FF FF FF 7F between frames. */
static void take_from_port(struct etm_frames *frames, const uint8_t *bytes, size_t size,
                           uint8_t **out)
{
    for (size_t at = 0; at + 1 < size; at += 2) {
        if ((frames->position + at) % PROBE_BLOCK >= PROBE_PAYLOAD)
            continue;
        bool is_mark = bytes[at] == 0xff && (bytes[at + 1] & 0x7f) == 0x7f;
        if (is_mark && bytes[at + 1] == 0x7f && frames->follows_ones) {
            frames->is_aligned = true;
            frames->filled = 0;
        }
        frames->follows_ones = is_mark && bytes[at + 1] == 0xff;
        if (is_mark || !frames->is_aligned)
            continue;
        memcpy(frames->frame + frames->filled, bytes + at, 2);
        frames->filled = (frames->filled + 2) % ETM_FRAME_SIZE;
        if (!frames->filled)
            *out = unpack(frames, frames->frame, *out);
    }
}

size_t etm_frames_take(struct etm_frames *frames, const uint8_t *bytes, size_t size, uint8_t *out,
                       size_t *out_size)
{
    uint8_t *end = out;
    frames->is_at_barrier = false;
    if (frames->format == ETM_FRAMES) {
        size = take_aligned(frames, bytes, size, &end);
    } else if (frames->format == ETM_DSTREAM) {
        take_from_port(frames, bytes, size, &end);
    } else {
        memcpy(out, bytes, size);
        end += size;
    }
    frames->position += size;
    *out_size = (size_t)(end - out);
    return size;
}
