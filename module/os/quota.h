/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The operator's limits for each user. A heap's pages cannot be swapped and its
 * threads are the kernel's, so no rlimit covers them.
 */
#ifndef KGC_OS_QUOTA_H
#define KGC_OS_QUOTA_H

#include <linux/types.h>

struct kgc_quota;

enum kgc_resource {
	KGC_RESOURCE_HEAPS,
	KGC_RESOURCE_WORKERS,
	KGC_RESOURCE_BYTES,
	KGC_RESOURCES,
};

/* Charges one heap to the caller's user. Fails with -EDQUOT or -ENOMEM. */
struct kgc_quota *kgc_quota_get(void);
void kgc_quota_put(struct kgc_quota *quota);

/* Keeps the user's account open for a charge that may outlast all of the user's heaps. */
void kgc_quota_hold(struct kgc_quota *quota);
void kgc_quota_unhold(struct kgc_quota *quota);

/* A refusal is logged, with the name of the parameter. */
bool kgc_quota_charge(struct kgc_quota *quota, enum kgc_resource resource, unsigned long amount);
void kgc_quota_uncharge(struct kgc_quota *quota, enum kgc_resource resource, unsigned long amount);
unsigned long kgc_quota_left(struct kgc_quota *quota, enum kgc_resource resource);

#endif /* KGC_OS_QUOTA_H */
