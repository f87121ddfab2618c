#include "collect/target/membership.h"

#include "collect/target/procfs.h"

struct member_process {
    uint32_t pid;
    bool has_exited;
    uint64_t from, until; /* until an outsider is given the pid */
};

void membership_init(struct membership *membership)
{
    *membership = (struct membership){.members = TABLE_OF(struct member_process, uint32_t)};
}

void membership_free(struct membership *membership)
{
    table_free(&membership->members);
}

bool membership_add(struct membership *membership, uint32_t pid, uint64_t time)
{
    struct member_process *member = table_insert(&membership->members, &pid, NULL);
    if (!member)
        return false;
    if (member->until != UINT64_MAX)
        member->from = time;
    member->until = UINT64_MAX;
    member->has_exited = false;
    return true;
}

bool membership_see_fork(struct membership *membership, const struct sideband_record *fork)
{
    if (fork->pid != fork->tid)
        return true;
    if (membership_has(membership, fork->task.parent_pid, fork->time))
        return membership_add(membership, fork->pid, fork->time);
    struct member_process *former = table_find(&membership->members, &fork->pid);
    if (former) {
        former->until = min_u64(former->until, fork->time);
        former->has_exited = true;
    }
    return true;
}

bool membership_has(const struct membership *membership, uint32_t pid, uint64_t time)
{
    const struct member_process *member = table_find(&membership->members, &pid);
    return member && member->from <= time && time < member->until;
}

bool membership_has_died_out(struct membership *membership, const struct system *system)
{
    size_t count = membership->members.count;
    for (size_t step = 0; step < count; step++) {
        size_t index = (membership->last_alive + step) % count;
        struct member_process *member = table_at(&membership->members, index);
        struct task_status status;
        if (!member->has_exited && procfs_task_status(system, member->pid, member->pid, &status) &&
            !status.has_exited) {
            membership->last_alive = index;
            return false;
        }
        member->has_exited = true;
    }
    return count > 0;
}
