/* Preloaded, it lets no nameless file get a name, as on NFS. */
#include <errno.h>

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    (void)from_folder, (void)from, (void)to_folder, (void)to, (void)flags;
    errno = EXDEV;
    return -1;
}
