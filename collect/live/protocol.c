#include "collect/live/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union file_passing {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static struct msghdr message_of(struct iovec *body, union file_passing *passing)
{
    return (struct msghdr){.msg_iov = body,
                           .msg_iovlen = 1,
                           .msg_control = passing,
                           .msg_controllen = passing ? sizeof *passing : 0};
}

void feed_event_send(int socket, const struct feed_event *event)
{
    union file_passing passing = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                                             .cmsg_level = SOL_SOCKET,
                                             .cmsg_type = SCM_RIGHTS}};
    memcpy(passing.room + CMSG_LEN(0), &event->file, sizeof(int));
    struct iovec body = {(void *)event, sizeof *event};
    struct msghdr message = message_of(&body, event->file < 0 ? NULL : &passing);
    sendmsg(socket, &message, MSG_NOSIGNAL);
}

bool feed_event_receive(int socket, struct feed_event *event)
{
    union file_passing passing = {0};
    struct iovec body = {event, sizeof *event};
    struct msghdr message = message_of(&body, &passing);
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) != sizeof *event)
        return false;
    event->file = -1;
    if (message.msg_controllen)
        memcpy(&event->file, passing.room + CMSG_LEN(0), sizeof(int));
    return true;
}
