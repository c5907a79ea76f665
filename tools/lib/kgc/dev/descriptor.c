// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/eventfd.h>

#include "dev/descriptor.h"
#include "native.h"
#include "os/owner.h"
#include "os/syscall.h"

/* The default of fs.nr_open. */
#define MAX_DESCRIPTORS		SZ_1M

/*
 * The program may close a descriptor behind our back, and open a file of its own under the same
 * number. So ours are marked, with a signal for F_SETSIG that nothing ever sends.
 */
#define MARK			SIGKILL

/* The lock covers changes to these three. It nests inside the collector's locks. */
static DEFINE_MUTEX(lock);
static u8 states[MAX_DESCRIPTORS];
static int nr_states;
static bool is_readable;

enum descriptor_state descriptor_state(int fd)
{
	/* Pairs with the release in descriptor_join(). */
	return fd >= 0 && fd < MAX_DESCRIPTORS ? smp_load_acquire(&states[fd]) : DESCRIPTOR_OTHER;
}

bool descriptor_is_lost(int fd)
{
	return sys(SYS_fcntl, fd, F_GETSIG) != MARK;
}

bool kgc_native_owns_fd(int fd)
{
	return descriptor_state(fd) != DESCRIPTOR_OTHER;
}

int kgc_native_open(int flags)
{
	int fd = sys(SYS_eventfd2, 0, EFD_NONBLOCK | (flags & O_CLOEXEC ? EFD_CLOEXEC : 0));

	fd = sys_avoid_stdio(fd, flags & O_CLOEXEC);
	if (fd >= MAX_DESCRIPTORS) {
		sys(SYS_close, fd);
		return -EMFILE;
	}
	if (fd >= 0) {
		sys(SYS_fcntl, fd, F_SETSIG, MARK);
		mutex_lock(&lock);
		WRITE_ONCE(states[fd], DESCRIPTOR_OPEN);
		nr_states = max(nr_states, fd + 1);
		mutex_unlock(&lock);
	}
	return fd;
}

static void set_readable(int fd, bool readable)
{
	eventfd_t count = 1;

	if (!descriptor_is_lost(fd))
		sys(readable ? SYS_write : SYS_read, fd, &count, sizeof(count));
}

void descriptor_join(int fd)
{
	mutex_lock(&lock);
	/* Publishes the heap to descriptor_state(). */
	smp_store_release(&states[fd], DESCRIPTOR_JOINED);
	set_readable(fd, is_readable);
	mutex_unlock(&lock);
}

enum descriptor_state descriptor_close(int fd)
{
	enum descriptor_state state;

	mutex_lock(&lock);
	state = descriptor_state(fd);
	if (state != DESCRIPTOR_OTHER) {
		WRITE_ONCE(states[fd], DESCRIPTOR_OTHER);
		if (!descriptor_is_lost(fd))
			sys(SYS_close, fd);
	}
	mutex_unlock(&lock);
	return state;
}

void descriptors_inherit(void)
{
	mutex_init(&lock);
	is_readable = false;
	for (int fd = 0; fd < nr_states; fd++) {
		if (states[fd] == DESCRIPTOR_JOINED)
			states[fd] = DESCRIPTOR_INHERITED;
	}
}

void kgc_owner_set_readable(struct kgc_owner *owner, bool readable)
{
	mutex_lock(&lock);
	for (int fd = 0; readable != is_readable && fd < nr_states; fd++) {
		if (states[fd] == DESCRIPTOR_JOINED)
			set_readable(fd, readable);
	}
	is_readable = readable;
	mutex_unlock(&lock);
}
