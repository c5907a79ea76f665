// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A notifier is the program's own descriptor, as a number from 1. A copy would be no safer,
 * since the program can close that too.
 */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "os/notifier.h"

struct kgc_notifier *kgc_notifier_get(int fd)
{
	return fcntl(fd, F_GETFD) < 0 ? ERR_PTR(-EBADF) : (struct kgc_notifier *)(fd + 1L);
}

void kgc_notifier_hold(struct kgc_notifier *notifier)
{
}

void kgc_notifier_put(struct kgc_notifier *notifier)
{
}

void kgc_notifier_signal(struct kgc_notifier *notifier)
{
	eventfd_write((long)notifier - 1, 1);
}
