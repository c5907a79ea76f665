// SPDX-License-Identifier: GPL-2.0
#include <linux/eventfd.h>
#include <linux/version.h>

#include "os/notifier.h"

struct kgc_notifier *kgc_notifier_get(int fd)
{
	return (struct kgc_notifier *)eventfd_ctx_fdget(fd);
}

void kgc_notifier_put(struct kgc_notifier *notifier)
{
	eventfd_ctx_put((struct eventfd_ctx *)notifier);
}

void kgc_notifier_signal(struct kgc_notifier *notifier)
{
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 8, 0)
	eventfd_signal((struct eventfd_ctx *)notifier, 1);
#else
	eventfd_signal((struct eventfd_ctx *)notifier);
#endif
}
