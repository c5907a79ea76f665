// SPDX-License-Identifier: GPL-2.0
#include <linux/eventfd.h>
#include <linux/refcount.h>
#include <linux/slab.h>

#include "os/compat.h"
#include "os/notifier.h"

/* A module can take no second reference to the context itself. */
struct kgc_notifier {
	refcount_t users;
	struct eventfd_ctx *context;
};

struct kgc_notifier *kgc_notifier_get(int fd)
{
	struct eventfd_ctx *context = eventfd_ctx_fdget(fd);
	struct kgc_notifier *notifier;

	if (IS_ERR(context))
		return ERR_CAST(context);
	notifier = kmalloc(sizeof(*notifier), GFP_KERNEL_ACCOUNT);
	if (!notifier) {
		eventfd_ctx_put(context);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&notifier->users, 1);
	notifier->context = context;
	return notifier;
}

void kgc_notifier_hold(struct kgc_notifier *notifier)
{
	refcount_inc(&notifier->users);
}

void kgc_notifier_put(struct kgc_notifier *notifier)
{
	if (!refcount_dec_and_test(&notifier->users))
		return;
	eventfd_ctx_put(notifier->context);
	kfree(notifier);
}

void kgc_notifier_signal(struct kgc_notifier *notifier)
{
	kgc_eventfd_signal(notifier->context);
}
