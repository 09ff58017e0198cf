#include "gperftools/recorder/leases.h"

#include "base/memory.h"
#include "record/common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { SHORTEST_PAUSE_NS = 500000, LONGEST_PAUSE_NS = 500000000 };

/* Without O_NONBLOCK, opening a file of one's own lease would wait for oneself. */
enum { OPEN_FLAGS = O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

void leases_take(struct leases *leases, const char *path)
{
    int file = open(path, O_WRONLY | OPEN_FLAGS);
    if (file >= 0)
        VEC_PUSH(leases->all, (struct lease){file, xstrdup(path), false});
    leases_renew(leases);
}

void leases_let_readers_in(struct leases *leases)
{
    VEC_EACH (lease, leases->all) {
        if (lease->is_in_force && fcntl(lease->file, F_GETLEASE) != F_WRLCK) {
            fcntl(lease->file, F_SETLEASE, F_UNLCK);
            lease->is_in_force = false;
            leases->pause_ns = 0;
        }
    }
}

void leases_renew(struct leases *leases)
{
    bool is_open_elsewhere = false;
    VEC_EACH (lease, leases->all) {
        lease->is_in_force = lease->is_in_force || fcntl(lease->file, F_SETLEASE, F_WRLCK) == 0;
        is_open_elsewhere |= !lease->is_in_force && errno == EAGAIN;
    }
    if (leases->pause_ns < LONGEST_PAUSE_NS)
        leases->pause_ns += leases->pause_ns / 4 + SHORTEST_PAUSE_NS;
    leases->retry_ns = is_open_elsewhere ? monotonic_ns() + leases->pause_ns : 0;
}

void leases_bring_up_to_date(const struct leases *leases)
{
    VEC_EACH (lease, leases->all) {
        int source = lease->is_in_force ? open(lease->path, O_RDONLY | OPEN_FLAGS) : -1;
        if (source < 0)
            continue;
        if (ftruncate(lease->file, 0) == 0)
            while (sendfile(lease->file, source, NULL, INT_MAX) > 0)
                ;
        close(source);
    }
}

void leases_release(struct leases *leases)
{
    VEC_EACH (lease, leases->all) {
        close(lease->file);
        free(lease->path);
    }
    VEC_FREE(leases->all);
    leases->retry_ns = leases->pause_ns = 0;
}
