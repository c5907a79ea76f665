// SPDX-License-Identifier: GPL-2.0
/*
 * How much memory an owner may have: by its cgroups, its user's quota and the machine.
 */
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "os/process.h"
#include "os/quota.h"

/* Enough for the forwarding tables of a heap that fills its cgroup, and regions to copy to. */
#define OVERDRAFT_SHARE		8
#define MIN_OVERDRAFT_PAGES	(SZ_2M / PAGE_SIZE)

/**
 * struct allowance - what the owner's memory cgroup and those above it allow
 * @limit: The tightest limit, in pages.
 * @room: The least room below any, in pages.
 * @excess: The most that any holds beyond its hard limit, in pages.
 */
struct allowance {
	unsigned long limit;
	unsigned long room;
	unsigned long excess;
};

#ifdef CONFIG_MEMCG
/* Page cache that the cgroup itself would give up before it ran out. */
static unsigned long reclaimable_pages(struct mem_cgroup *memcg)
{
	unsigned long pages = 0;
	int node, zone;

	for_each_online_node(node) {
		struct lruvec *lruvec = &memcg->nodeinfo[node]->lruvec;

		for (zone = 0; zone < MAX_NR_ZONES; zone++)
			pages += mem_cgroup_get_zone_lru_size(lruvec, LRU_INACTIVE_FILE, zone) +
				 mem_cgroup_get_zone_lru_size(lruvec, LRU_ACTIVE_FILE, zone) / 2;
	}
	return pages;
}

static void read_cgroups(struct kgc_owner *owner, struct allowance *allowance)
{
	struct mem_cgroup *memcg = kgc_owner_get_memcg(owner);
	struct page_counter *counter;
	unsigned long cache;

	if (!memcg)
		return;
	cache = reclaimable_pages(memcg);
	for (counter = &memcg->memory; counter; counter = counter->parent) {
		unsigned long hard = READ_ONCE(counter->max);
		unsigned long most = min(hard, READ_ONCE(counter->high));
		unsigned long used = page_counter_read(counter);

		allowance->limit = min(allowance->limit, most);
		allowance->room = min(allowance->room, most - min(most, used - min(used, cache)));
		allowance->excess = max(allowance->excess, used - min(used, hard));
	}
	mem_cgroup_put(memcg);
}
#else
static void read_cgroups(struct kgc_owner *owner, struct allowance *allowance)
{
}
#endif

static struct allowance allowance_of(struct kgc_owner *owner)
{
	struct allowance allowance = { .limit = ULONG_MAX, .room = ULONG_MAX };

	read_cgroups(owner, &allowance);
	return allowance;
}

size_t kgc_owner_machine_bytes(void)
{
	return totalram_pages() * PAGE_SIZE;
}

size_t kgc_owner_memory_limit(struct kgc_owner *owner)
{
	return min(allowance_of(owner).limit, SIZE_MAX / PAGE_SIZE) * PAGE_SIZE;
}

size_t kgc_owner_headroom(struct kgc_owner *owner)
{
	unsigned long room = min_t(unsigned long, allowance_of(owner).room, si_mem_available());

	return min(room * PAGE_SIZE, kgc_quota_left(owner->quota, KGC_RESOURCE_BYTES));
}

unsigned long kgc_owner_excess(struct kgc_owner *owner)
{
	return allowance_of(owner).excess;
}

bool kgc_owner_may_overdraw(struct kgc_owner *owner, unsigned long forgiven, unsigned long pages)
{
	struct allowance allowance = allowance_of(owner);

	return allowance.excess + pages <= forgiven + forgiven / OVERDRAFT_SHARE +
					   allowance.limit / OVERDRAFT_SHARE + MIN_OVERDRAFT_PAGES;
}
