// SPDX-License-Identifier: GPL-2.0
/*
 * One shrinker serves all heaps. Reclaim in a cgroup calls it only if the cgroup has
 * an object on the shrinker's list_lru, so each heap keeps one there: its watch.
 *
 * The shrinker frees nothing itself and takes none of a heap's mutexes, since the
 * allocation that it is called for may hold any of them. For the same reason each of
 * its waits is bounded.
 */
#include <linux/completion.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "os/compat.h"
#include "os/pressure.h"
#include "os/process.h"

/*
 * Reclaim scans a shrinker whose objects number less than a batch only when it wants all
 * of them, at its last priorities. With this many for a heap, kswapd gets that far too.
 */
#define OBJECTS_PER_HEAP	4
#define BATCH			INT_MAX

/* Reclaim tries some forty times before it kills, and holds a lock that mount() needs. */
#define WAIT_JIFFIES		(HZ / 4)

/* Nobody waits any longer for a heap that has had this much time. */
#define PATIENCE_JIFFIES	(5 * HZ)

/* Copies leave this much of the overdraft, since it takes memory to trim the regions they left. */
#define TRIM_PAGES		(SZ_128K / PAGE_SIZE)

/**
 * struct kgc_watch - a heap, as reclaim knows it
 * @link: In the list_lru, whose lock keeps the watch alive for a walk.
 * @owner: The heap's.
 * @ask: See kgc_pressure_watch().
 * @arg: For it.
 * @lock: Guards the rest. Taken under the list's lock, and before the driver's.
 * @pending: See kgc_pressure_is_pending().
 * @exit_until: Once the owner is seen to be exiting, when patience with that ends; else 0.
 * @in_debt: The last answer left the cgroup over its limit.
 * @forgiven: Pages over the limit that were not the collector's doing, as when the limit
 *	has been lowered. It cannot grow while in debt, so overdrafts do not add up.
 * @until: While pending, when patience ends; otherwise, when rest does. In jiffies.
 */
struct kgc_watch {
	struct list_head link;
	struct kgc_owner *owner;
	bool (*ask)(void *arg);
	void *arg;
	spinlock_t lock;	/* see above */
	bool pending;
	u64 exit_until;
	bool in_debt;
	unsigned long forgiven;
	u64 until;
};

static struct kmem_cache *watch_cache;
static struct shrinker *shrinker;
static struct list_lru watches;

/* The list needs the shrinker's number, which 6.1 gives only to one that is running. */
static DECLARE_COMPLETION(list_made);

/* Changes whenever a heap has answered, or has been freed. */
static atomic_t answers;
static DECLARE_WAIT_QUEUE_HEAD(answer_wait);

static bool may_wait(const struct kgc_watch *watch, gfp_t gfp)
{
	/* Workers must not wait for each other, and kswapd has other things to reclaim. */
	if ((current->flags & (PF_KTHREAD | PF_EXITING)) || !(gfp & __GFP_FS) ||
	    (gfp & __GFP_NORETRY))
		return false;
	/* That is the heap growing, which has its own way to wait, with no lock held. */
	return !(gfp & __GFP_RETRY_MAYFAIL) || !kgc_owner_is_current(watch->owner);
}

static bool lives_on(struct task_struct *thread, void *unused)
{
	return !(READ_ONCE(thread->signal->flags) & SIGNAL_GROUP_EXIT);
}

/*
 * A heap is freed a little after its owner's address space, which is when the OOM killer
 * takes a victim for spent and would choose another.
 */
static bool is_about_to_free(struct kgc_watch *watch, u64 now)
{
	if (!watch->exit_until && !kgc_owner_search(watch->owner, lives_on, NULL))
		watch->exit_until = now + PATIENCE_JIFFIES;
	return time_before64(now, watch->exit_until) ||
	       (watch->pending && time_before64(now, watch->until));
}

struct canvass {
	gfp_t gfp;
	bool worth_waiting;
};

static enum lru_status ask_heap(KGC_LRU_WALK_PARAMETERS(item, arg))
{
	struct kgc_watch *watch = container_of(item, struct kgc_watch, link);
	struct canvass *canvass = arg;
	u64 now = get_jiffies_64();

	spin_lock(&watch->lock);
	if (!watch->pending && time_after_eq64(now, watch->until) && watch->ask(watch->arg)) {
		if (!watch->in_debt)
			WRITE_ONCE(watch->forgiven, kgc_owner_excess(watch->owner));
		WRITE_ONCE(watch->pending, true);
		watch->until = now + PATIENCE_JIFFIES;
	}
	if (is_about_to_free(watch, now) && may_wait(watch, canvass->gfp))
		canvass->worth_waiting = true;
	spin_unlock(&watch->lock);
	return LRU_SKIP;
}

static unsigned long count_objects(struct shrinker *unused, struct shrink_control *control)
{
	if (!completion_done(&list_made))
		return 0;
	return OBJECTS_PER_HEAP * list_lru_shrink_count(&watches, control) ?: SHRINK_EMPTY;
}

/* Reclaim looks at the limit again before it gives up, and finds what was freed meanwhile. */
static unsigned long scan_objects(struct shrinker *unused, struct shrink_control *control)
{
	struct canvass canvass = { .gfp = control->gfp_mask };
	int seen = atomic_read(&answers);
	unsigned long all = ULONG_MAX;

	list_lru_walk_one(&watches, control->nid, control->memcg, ask_heap, &canvass, &all);
	if (canvass.worth_waiting)
		wait_event_killable_timeout(answer_wait, atomic_read(&answers) != seen,
					    WAIT_JIFFIES);
	return 0;
}

static void wake_waiters(void)
{
	atomic_inc(&answers);
	wake_up_all(&answer_wait);
}

int kgc_pressure_watch(struct kgc_owner *owner, bool (*ask)(void *arg), void *arg)
{
	struct kgc_watch *watch = kmem_cache_alloc_lru(watch_cache, &watches, GFP_KERNEL);

	if (!watch)
		return -ENOMEM;
	*watch = (struct kgc_watch){
		.owner = owner,
		.ask = ask,
		.arg = arg,
		.until = get_jiffies_64(),
	};
	INIT_LIST_HEAD(&watch->link);
	spin_lock_init(&watch->lock);
	owner->watch = watch;
	kgc_list_lru_add(&watches, &watch->link);
	return 0;
}

void kgc_pressure_unwatch(struct kgc_owner *owner)
{
	if (!owner->watch)
		return;
	kgc_list_lru_del(&watches, &owner->watch->link);
	wake_waiters();
	kmem_cache_free(watch_cache, owner->watch);
}

bool kgc_pressure_is_pending(struct kgc_owner *owner)
{
	return owner->watch && READ_ONCE(owner->watch->pending);
}

void kgc_pressure_answer(struct kgc_owner *owner, u64 rest_ns)
{
	struct kgc_watch *watch = owner->watch;

	spin_lock(&watch->lock);
	WRITE_ONCE(watch->pending, false);
	watch->in_debt = kgc_owner_excess(owner);
	watch->until = get_jiffies_64() + nsecs_to_jiffies(rest_ns);
	spin_unlock(&watch->lock);
	wake_waiters();
}

static gfp_t overdraw(gfp_t gfp, unsigned long pages)
{
	struct kgc_owner *owner = kgc_kthread_current_owner();

	if (!owner || !kgc_pressure_is_pending(owner) ||
	    !kgc_owner_may_overdraw(owner, READ_ONCE(owner->watch->forgiven), pages))
		return gfp;
	/* Reclaim has just failed. A cgroup lets a charge of high priority through. */
	return (gfp & ~(__GFP_DIRECT_RECLAIM | __GFP_RETRY_MAYFAIL)) | __GFP_HIGH;
}

gfp_t kgc_pressure_gfp(gfp_t gfp)
{
	return overdraw(gfp, 0);
}

gfp_t kgc_pressure_range_gfp(gfp_t gfp, unsigned long pages)
{
	return overdraw(gfp, pages + TRIM_PAGES);
}

int kgc_pressure_init(void)
{
	watch_cache = KMEM_CACHE(kgc_watch, SLAB_ACCOUNT);
	if (!watch_cache)
		return -ENOMEM;
	shrinker = kgc_shrinker_create(count_objects, scan_objects, BATCH);
	if (!shrinker)
		goto destroy_cache;
	if (!list_lru_init_memcg(&watches, shrinker)) {
		complete_all(&list_made);
		return 0;
	}
	kgc_shrinker_destroy(shrinker);
destroy_cache:
	kmem_cache_destroy(watch_cache);
	return -ENOMEM;
}

void kgc_pressure_exit(void)
{
	kgc_shrinker_destroy(shrinker);
	list_lru_destroy(&watches);
	kmem_cache_destroy(watch_cache);
}
