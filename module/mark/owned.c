// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mark/holders.h"
#include "mark/owned.h"

static bool is_covered(void *arg, const struct kgc_region *region)
{
	struct kgc_owned *owned = arg;

	return kgc_marking_covers(owned->marking, region);
}

static void make_wait(void *arg, struct kgc_region *region, unsigned long at)
{
	unsigned long object = region->offset + at;
	struct kgc_owned *owned = arg;

	if (object == owned->owner || object == owned->last)
		return;
	if (owned->marking->holders)
		kgc_holders_add_owned(owned->marking->holders, object, owned->owner);
	if (!kgc_weak_await(&owned->marking->weak, owned->region, owned->owner, object,
			    KGC_WAITER_OBJECT))
		kgc_mark(kgc_driver_marker(owned->marking), region, object);
	owned->last = object;
}

bool kgc_owned_defer(void *arg, u32 id, kgc_addr_t owner, struct kgc_worklist *found)
{
	struct kgc_owned *owned = arg;
	const struct kgc_root_visitor visitor = { is_covered, make_wait, owned, owned->trust };
	struct kgc_heap *heap = owned->marking->heap;
	unsigned long object = kgc_object_at(&heap->space.layout, owner);
	struct kgc_region *region = kgc_space_holder(&heap->space, object);

	if (!region || !kgc_marking_covers(owned->marking, region) ||
	    (region->state == KGC_OLD && !owned->precise) ||
	    kgc_region_find(region, object - region->offset) != object - region->offset ||
	    !kgc_weak_await(&owned->marking->weak, region, object, id, KGC_WAITER_RANGE))
		return false;
	owned->region = region;
	owned->owner = object;
	owned->last = object;
	kgc_roots_visit(heap, found, &visitor);
	return true;
}

/* Any member may have inherited the range, under the same number. */
static bool orphan(void *arg, unsigned long key, const struct kgc_waiter *waiter)
{
	struct kgc_members *members = arg;
	struct kgc_member *member = NULL;

	while (waiter->kind == KGC_WAITER_RANGE && (member = kgc_members_next(members, member)))
		kgc_stacks_orphan(&member->stacks, waiter->what,
				  kgc_object_address(&members->heap->space.layout, key));
	return true;
}

void kgc_owned_orphan(struct kgc_marking *marking, struct kgc_members *members)
{
	kgc_weak_sift_waiters(&marking->weak, KGC_YOUNG, orphan, members);
	if (marking->ending_old)
		kgc_weak_sift_waiters(&marking->weak, KGC_OLD, orphan, members);
}
