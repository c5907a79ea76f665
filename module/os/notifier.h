/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An eventfd of the owner's, through which the collector says that something has happened.
 */
#ifndef KGC_MODULE_OS_NOTIFIER_H
#define KGC_MODULE_OS_NOTIFIER_H

struct kgc_notifier;

/* Holds the calling process's descriptor @fd. Fails with -EBADF or -EINVAL. */
struct kgc_notifier *kgc_notifier_get(int fd);
void kgc_notifier_hold(struct kgc_notifier *notifier);
void kgc_notifier_put(struct kgc_notifier *notifier);
void kgc_notifier_signal(struct kgc_notifier *notifier);

#endif /* KGC_MODULE_OS_NOTIFIER_H */
