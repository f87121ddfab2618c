#include "traces/sim_kernel.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "traces/plant.h"

enum {
    BOOT_TIME = 1000000000,
};

static struct sim_event *event_of(struct sim_kernel *kernel, int fd)
{
    if (fd < SIM_FIRST_FD || (size_t)(fd - SIM_FIRST_FD) >= kernel->event_count ||
        !kernel->events[fd - SIM_FIRST_FD].is_open)
        plant_fail("the recorder used descriptor %d, which is not open", fd);
    return &kernel->events[fd - SIM_FIRST_FD];
}

static int fail_with(int number)
{
    errno = number;
    return number ? -1 : 0;
}

/* The launched process is real, so the described procfs borrows its folder. */
static void adopt(struct sim_kernel *kernel, int pid)
{
    char real[32], described[PATH_MAX];
    snprintf(real, sizeof real, "/proc/%d", pid);
    snprintf(described, sizeof described, "%s/%d", kernel->system.procfs, pid);
    if (symlink(real, described) != 0 && errno != EEXIST)
        plant_fail("%s: cannot link", described);
    kernel->pid = pid;
}

static int sim_open(void *context, struct event_attr *attr, int pid, int cpu, int group_fd,
                    unsigned long flags)
{
    struct sim_kernel *kernel = context;
    if (pid > 0 && !(kernel->settings.crowd && kernel->pid))
        adopt(kernel, pid);
    struct sim_event *leader = group_fd == -1 ? NULL : event_of(kernel, group_fd);
    int number = sim_check_event(kernel, attr, pid, cpu, leader, flags);
    for (size_t i = kernel->first_free; !number && i < kernel->settings.open_limit; i++) {
        struct sim_event *event = &kernel->events[i];
        if (event->is_open)
            continue;
        *event = (struct sim_event){.is_open = true,
                                    .is_enabled = !(attr->flags & ATTR_DISABLED),
                                    .attr = *attr,
                                    .id = ++kernel->last_id,
                                    .pid = pid,
                                    .cpu = cpu,
                                    .leader = leader ? leader : event};
        kernel->first_free = i + 1;
        kernel->event_count = max_u64(kernel->event_count, i + 1);
        return SIM_FIRST_FD + (int)i;
    }
    return fail_with(number ? number : EMFILE);
}

static int check_mapping(const struct sim_kernel *kernel, const struct sim_event *event,
                         size_t size, uint64_t offset)
{
    size_t page = (size_t)getpagesize(), payload = offset ? size : size - page;
    const struct sim_ring *ring = event->ring;
    if (payload % page || (payload & (payload - 1)) || (!offset && ring))
        return EINVAL;
    if (offset && (!ring || ring->aux || offset < page + ring->size || offset % page ||
                   ring->control->aux_offset != offset || ring->control->aux_size != size))
        return EINVAL;
    if (offset && !sim_is_trace(&event->attr))
        return EOPNOTSUPP;
    /* It counts a reference up from zero, which logs a warning and leaks the ring. */
    if (offset && ring != &event->own_ring && kernel->settings.kernel >= 703)
        plant_fail("the AUX area was mapped through another descriptor than its ring");
    uint64_t limit = kernel->settings.locked_limit;
    return limit && kernel->locked + size > limit ? EPERM : 0;
}

static void *sim_map(void *context, int fd, size_t size, uint64_t offset, bool writable)
{
    struct sim_kernel *kernel = context;
    struct sim_event *event = event_of(kernel, fd);
    if (fail_with(check_mapping(kernel, event, size, offset)) != 0)
        return NULL;
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    kernel->locked += size;
    if (offset) {
        event->ring->aux = pages;
        event->ring->aux_size = size;
        event->ring->overwrites = !writable;
        return pages;
    }
    size_t page = (size_t)getpagesize();
    struct perf_event_mmap_page *control = pages;
    event->own_ring =
        (struct sim_ring){.control = control, .data = (uint8_t *)pages + page, .size = size - page};
    event->ring = &event->own_ring;
    /* The conversion leads only to the kernel's own clock. */
    control->cap_user_time_zero = !(event->attr.flags & ATTR_USE_CLOCKID) &&
                                  kernel->settings.kernel >= 312 && !kernel->settings.no_clock;
    control->time_shift = 10;
    control->time_mult = 512;
    control->time_zero = 1000000;
    return pages;
}

static void stop_player(struct sim_kernel *kernel)
{
    pthread_mutex_lock(&kernel->lock);
    bool runs = kernel->has_started && !kernel->is_stopping && !kernel->settings.crowd;
    kernel->is_stopping |= runs;
    pthread_mutex_unlock(&kernel->lock);
    if (runs)
        pthread_join(kernel->player, NULL);
}

static void sim_unmap(void *context, void *address, size_t size)
{
    struct sim_kernel *kernel = context;
    stop_player(kernel);
    kernel->locked -= size;
    munmap(address, size);
}

static int redirect(struct sim_event *event, const struct sim_event *target)
{
    if (event->ring || !target->ring || event->cpu != target->cpu ||
        event->attr.clockid != target->attr.clockid)
        return EINVAL;
    event->ring = target->ring;
    return 0;
}

static int sim_control(void *context, int fd, unsigned long request, uintptr_t argument)
{
    struct sim_kernel *kernel = context;
    struct sim_event *event = event_of(kernel, fd);
    int number = 0;
    pthread_mutex_lock(&kernel->lock);
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) {
        event->is_enabled = request == PERF_EVENT_IOC_ENABLE;
        event->enablings += event->is_enabled;
    } else if (request == PERF_EVENT_IOC_SET_OUTPUT) {
        number = redirect(event, event_of(kernel, (int)argument));
    } else if (request == PERF_EVENT_IOC_ID && kernel->settings.kernel >= 312) {
        *(uint64_t *)argument = event->id; /* NOLINT(performance-no-int-to-ptr) */
    } else {
        number = ENOTTY;
    }
    pthread_mutex_unlock(&kernel->lock);
    return fail_with(number);
}

static ssize_t sim_read(void *context, int fd, void *bytes, size_t size)
{
    const struct sim_event *event = event_of(context, fd);
    const uint64_t values[] = {0, event->id};
    size_t length = event->attr.read_format & PERF_FORMAT_ID ? 16 : 8;
    if (size < length)
        return fail_with(ENOSPC);
    memcpy(bytes, values, length);
    return (ssize_t)length;
}

/* The recorder first sleeps when it has let the program exec, so that is when the run starts. */
static int sim_poll(void *context, struct pollfd *fds, size_t count, int timeout_ms)
{
    struct sim_kernel *kernel = context;
    pthread_mutex_lock(&kernel->lock);
    if (kernel->settings.crowd)
        sim_crowd_sleep(kernel, timeout_ms);
    if (!kernel->has_started && pthread_create(&kernel->player, NULL, sim_play, kernel) != 0)
        plant_fail("cannot start the simulated program");
    kernel->has_started = true;
    do {
        pthread_mutex_unlock(&kernel->lock);
        poll(&fds[count - 1], 1, timeout_ms && !kernel->settings.crowd ? 1 : 0);
        pthread_mutex_lock(&kernel->lock);
    } while (kernel->is_flooding);
    for (size_t i = 0; i + 1 < count; i++)
        fds[i].revents = (short)(fds[i].fd < 0 ? 0 : kernel->has_finished ? POLLHUP : POLLIN);
    pthread_mutex_unlock(&kernel->lock);
    return (int)count;
}

static void sim_close(void *context, int fd)
{
    struct sim_kernel *kernel = context;
    event_of(kernel, fd)->is_open = false;
    kernel->first_free = min_u64(kernel->first_free, (size_t)(fd - SIM_FIRST_FD));
}

/* It runs far faster than CLOCK_MONOTONIC, so that drift shows within a short run. */
uint64_t sim_real_time(const struct sim_kernel *kernel)
{
    uint64_t passed = monotonic_now() - kernel->booted;
    return BOOT_TIME + passed + passed / 8;
}

static uint64_t sim_counter(void *context)
{
    struct sim_kernel *kernel = context;
    if (kernel->settings.tenants)
        return sim_counter_at(sim_real_time(kernel));
    pthread_mutex_lock(&kernel->lock);
    uint64_t counter = sim_counter_at(kernel->time);
    pthread_mutex_unlock(&kernel->lock);
    return counter;
}

void sim_kernel_init(struct sim_kernel *kernel)
{
    struct system *system = &kernel->system;
    system->context = kernel;
    system->arch = kernel->settings.cpu >= SIM_NEOVERSE ? ARCH_AARCH64 : ARCH_X86_64;
    system->event_open = sim_open;
    system->map = sim_map;
    system->unmap = sim_unmap;
    system->control = sim_control;
    system->poll = sim_poll;
    system->read = sim_read;
    system->close = sim_close;
    system->counter = sim_counter;
    kernel->events = calloc(kernel->settings.open_limit, sizeof *kernel->events);
    if (!kernel->events)
        plant_fail("out of memory");
    kernel->pid = (int)kernel->settings.pid;
    kernel->time = BOOT_TIME;
    kernel->booted = monotonic_now();
    pthread_mutex_init(&kernel->lock, NULL);
}

void sim_kernel_finish(struct sim_kernel *kernel)
{
    stop_player(kernel);
    for (size_t i = 0; i < kernel->event_count; i++)
        if (kernel->events[i].is_open)
            plant_fail("the recorder left an event open");
    if (kernel->locked)
        plant_fail("the recorder left a ring mapped");
    free(kernel->events);
    pthread_mutex_destroy(&kernel->lock);
}
