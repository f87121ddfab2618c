#include "symbols/archive/members.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/files.h"
#include "base/util.h"

enum {
    PART_OF_DESCRIPTORS = 8,
    MOST_DESCRIPTORS = 1024,
};

struct unpacked_member {
    struct member_name name;
    int fd; /* -1 if it is in the pool */
    uint64_t offset, size;
};

struct member_set *members_create(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct member_set *members = malloc(sizeof *members);
    if (members)
        *members = (struct member_set){
            .by_name = TABLE_OF(struct unpacked_member, struct member_name),
            .spare_descriptors = min_u64(limit.rlim_cur / PART_OF_DESCRIPTORS, MOST_DESCRIPTORS),
            .pool = -1};
    return members;
}

void members_destroy(struct member_set *members)
{
    if (!members)
        return;
    for (size_t i = 0; i < members->by_name.count; i++) {
        const struct unpacked_member *member = table_at(&members->by_name, i);
        if (member->fd >= 0)
            close(member->fd);
    }
    if (members->pool >= 0)
        close(members->pool);
    table_free(&members->by_name);
    free(members);
}

static struct member_name name_of(const char *key, const char *suffix)
{
    struct member_name name = {0};
    snprintf(name.text, sizeof name.text, "%s%s", key, suffix);
    return name;
}

static bool append_range(int to, int from, uint64_t start, uint64_t size)
{
    for (off_t at = (off_t)start; (uint64_t)at < start + size;)
        if (sendfile(to, from, &at, start + size - (uint64_t)at) <= 0)
            return false;
    return true;
}

static bool add_to_pool(struct member_set *members, struct unpacked_member *member, int fd,
                        struct error *error)
{
    if (members->pool < 0 && (members->pool = temporary_file_create(error)) < 0)
        return false;
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    if (!append_range(members->pool, fd, 0, size))
        return FAIL_ERRNO(error, "the folder for unpacking (TMPDIR): cannot write");
    member->offset = members->pool_size;
    member->size = size;
    members->pool_size += size;
    return true;
}

bool members_add(struct member_set *members, const char *name, int fd, bool needs_descriptor,
                 struct error *error)
{
    bool added = false;
    struct member_name key = name_of(name, "");
    struct unpacked_member *member = table_insert(&members->by_name, &key, &added);
    if (added && (needs_descriptor || members->spare_descriptors)) {
        members->spare_descriptors -= !needs_descriptor;
        member->fd = fd;
        return true;
    }
    if (added)
        member->fd = -1;
    bool ok = (member || FAIL_MEMORY(error)) && (!added || add_to_pool(members, member, fd, error));
    close(fd);
    return ok;
}

int members_descriptor(const struct member_set *members, const char *name)
{
    struct member_name key = name_of(name, "");
    const struct unpacked_member *member = table_find(&members->by_name, &key);
    return member ? member->fd : -1;
}

int members_open(const struct member_set *members, const char *key, const char *suffix)
{
    struct member_name name = name_of(key, suffix);
    const struct unpacked_member *member = members ? table_find(&members->by_name, &name) : NULL;
    if (!member)
        return -1;
    if (member->fd >= 0)
        return fcntl(member->fd, F_DUPFD_CLOEXEC, 0);
    struct error ignored;
    int fd = temporary_file_create(&ignored);
    if (fd < 0 || append_range(fd, members->pool, member->offset, member->size))
        return fd;
    close(fd);
    return -1;
}
