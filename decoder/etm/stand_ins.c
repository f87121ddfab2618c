#include "decoder/etm/stand_ins.h"

#include <endian.h>
#include <string.h>

static uint32_t stand_in(uint32_t word)
{
    const uint32_t ret = 0xd65f03c0, eret = 0xd69f03e0, branch_if_equal = 0x54000000;
    /* CB, CBB and CBH of FEAT_CMPBR: nine bits of offset, where B.cond has nineteen. */
    if ((word & 0x7e000000) == 0x74000000)
        return branch_if_equal | (word & 0x00003fe0) | (word & BIT(13) ? 0x00ffc000 : 0);
    /* RETAASPPC and its kin of FEAT_PAuth_LR, with a label or a register. */
    if ((word & 0xffc0001f) == 0x5500001f || (word & 0xfffffbe0) == 0xd65f0be0)
        return ret;
    /* TEXIT of FEAT_TEV. */
    return (word & 0xfffffbff) == 0xd6ff03e0 ? eret : word;
}

void etm_replace_a64_branches(uint8_t *code, size_t size)
{
    for (uint32_t word; size >= sizeof word; code += sizeof word, size -= sizeof word) {
        memcpy(&word, code, sizeof word);
        word = htole32(stand_in(le32toh(word)));
        memcpy(code, &word, sizeof word);
    }
}

/* WLS, WLSTP, LE and LETP of Armv8.1-M. */
static bool is_loop_branch(const uint8_t *code)
{
    return code[1] == 0xf0 && code[0] < 0x80 && code[3] >> 4 == 0xc && (code[2] & 1);
}

size_t etm_replace_loop_branch(uint8_t *code, size_t size)
{
    size_t at = 0;
    while (at + 4 <= size && !is_loop_branch(code + at))
        at += 2;
    if (at + 4 > size)
        return size;
    if (at)
        return at + 2;
    /* The distance counts halfwords, and leads back for LE, which has 15 in place of a register. */
    uint64_t second = code[2] | (uint64_t)code[3] << 8;
    uint64_t distance = bits_of(second, 1, 10) << 1 | bits_of(second, 11, 11);
    uint64_t offset = (code[0] & 15) == 15 ? -distance : distance;
    bool is_back = offset >> 63;
    const uint16_t branch_if_equal[] = {
        htole16(is_back ? 0xf43f : 0xf000),
        htole16((uint16_t)((is_back ? 0xa800 : 0x8000) | bits_of(offset, 0, 10)))};
    memcpy(code, branch_if_equal, sizeof branch_if_equal);
    return sizeof branch_if_equal;
}
