// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "os/log.h"
#include "os/quota.h"

struct kgc_quota {
	struct list_head link;
	kuid_t uid;
	unsigned long holds;
	atomic_long_t used[KGC_RESOURCES];
};

static unsigned long limits[KGC_RESOURCES] = {
	[KGC_RESOURCE_HEAPS] = 1024,
	[KGC_RESOURCE_WORKERS] = 4096,
};

static const char *const names[KGC_RESOURCES] = {
	[KGC_RESOURCE_HEAPS] = "max_user_heaps",
	[KGC_RESOURCE_WORKERS] = "max_user_workers",
	[KGC_RESOURCE_BYTES] = "max_user_bytes",
};

module_param_named(max_user_heaps, limits[KGC_RESOURCE_HEAPS], ulong, 0644);
MODULE_PARM_DESC(max_user_heaps, "Heaps that one user may have (default 1024)");
module_param_named(max_user_workers, limits[KGC_RESOURCE_WORKERS], ulong, 0644);
MODULE_PARM_DESC(max_user_workers, "Collector threads that one user may have (default 4096)");
module_param_named(max_user_bytes, limits[KGC_RESOURCE_BYTES], ulong, 0644);
MODULE_PARM_DESC(max_user_bytes, "Memory that one user's heaps may hold (default 0: 3/4 of RAM)");

/* The users who have a heap or a hold. The lock also guards their counts of both. */
static LIST_HEAD(quotas);
static DEFINE_SPINLOCK(quotas_lock);

static unsigned long limit_of(enum kgc_resource resource)
{
	unsigned long limit = READ_ONCE(limits[resource]);

	if (!limit && resource == KGC_RESOURCE_BYTES)
		return totalram_pages() / 4 * 3 * PAGE_SIZE;
	return limit;
}

bool kgc_quota_charge(struct kgc_quota *quota, enum kgc_resource resource, unsigned long amount)
{
	if (atomic_long_add_return(amount, &quota->used[resource]) <= limit_of(resource))
		return true;
	kgc_quota_uncharge(quota, resource, amount);
	if (kgc_may_log())
		pr_notice("uid %u has reached %s=%lu\n", from_kuid(&init_user_ns, quota->uid),
			  names[resource], limit_of(resource));
	return false;
}

void kgc_quota_uncharge(struct kgc_quota *quota, enum kgc_resource resource, unsigned long amount)
{
	atomic_long_sub(amount, &quota->used[resource]);
}

unsigned long kgc_quota_left(struct kgc_quota *quota, enum kgc_resource resource)
{
	unsigned long limit = limit_of(resource);

	return limit - min_t(unsigned long, limit, atomic_long_read(&quota->used[resource]));
}

/* Whoever makes a user namespace answers for all of the users in it. */
static kuid_t accountable_uid(void)
{
	struct user_namespace *ns = current_user_ns();
	kuid_t uid = current_uid();

	for (; ns != &init_user_ns; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

static struct kgc_quota *find(kuid_t uid)
{
	struct kgc_quota *quota;

	list_for_each_entry(quota, &quotas, link)
		if (uid_eq(quota->uid, uid))
			return quota;
	return NULL;
}

struct kgc_quota *kgc_quota_get(void)
{
	struct kgc_quota *quota, *spare = kzalloc(sizeof(*spare), GFP_KERNEL);

	if (!spare)
		return ERR_PTR(-ENOMEM);
	spare->uid = accountable_uid();

	spin_lock(&quotas_lock);
	quota = find(spare->uid) ?: spare;
	if (!kgc_quota_charge(quota, KGC_RESOURCE_HEAPS, 1))
		quota = ERR_PTR(-EDQUOT);
	else if (quota == spare)
		list_add(&quota->link, &quotas);
	spin_unlock(&quotas_lock);

	if (quota != spare)
		kfree(spare);
	return quota;
}

static void drop(struct kgc_quota *quota, unsigned long heaps, unsigned long holds)
{
	bool last;

	spin_lock(&quotas_lock);
	quota->holds -= holds;
	last = atomic_long_sub_and_test(heaps, &quota->used[KGC_RESOURCE_HEAPS]) && !quota->holds;
	if (last)
		list_del(&quota->link);
	spin_unlock(&quotas_lock);
	if (last)
		kfree(quota);
}

void kgc_quota_put(struct kgc_quota *quota)
{
	drop(quota, 1, 0);
}

void kgc_quota_hold(struct kgc_quota *quota)
{
	spin_lock(&quotas_lock);
	quota->holds++;
	spin_unlock(&quotas_lock);
}

void kgc_quota_unhold(struct kgc_quota *quota)
{
	drop(quota, 0, 1);
}
