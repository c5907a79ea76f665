// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/slab.h>

#include "control/collector.h"
#include "mark/mark.h"
#include "os/owner.h"
#include "relocate/evacuate.h"

static void wake_waiters(struct kgc_heap *heap)
{
	struct kgc_collector *gc = container_of(heap, struct kgc_collector, heap);

	wake_up_all(&gc->requests.wait);
	kgc_stream_wake(&gc->snapshots.stream);
	kgc_workers_wake(&gc->workers);
	kgc_handshake_wake(&gc->handshake);
}

static void shorten_satb(struct kgc_handshake *handshake)
{
	kgc_marking_read_satb(&container_of(handshake, struct kgc_collector, handshake)->marking);
}

static void tend_pool(void *pool)
{
	kgc_pool_tend(pool);
}

/* Whether or not this fails, kgc_collector_destroy() may follow. */
static int init_parts(struct kgc_collector *gc, struct kgc_owner *owner,
		      const struct kgc_ioc_init *init)
{
	struct kgc_heap *heap = &gc->heap;

	kgc_heap_init(heap, owner, wake_waiters);
	kgc_workers_init(&gc->workers, heap, init->workers, tend_pool, &gc->pool);

	kgc_threads_init(&gc->threads, heap);
	kgc_satb_init(&gc->satb, heap);
	kgc_notices_init(&gc->notices);
	kgc_roots_init(&gc->roots, heap, &gc->members);
	kgc_members_init(&gc->members, &gc->roots);
	kgc_handshake_init(&gc->handshake, &gc->threads, &gc->satb, &gc->notices, &gc->members,
			   &gc->workers, shorten_satb);

	kgc_eden_init(&gc->eden, heap);
	kgc_holes_init(&gc->holes, &gc->eden);
	kgc_pool_init(&gc->pool, heap);
	kgc_queues_init(&gc->queues, &gc->members, &gc->notices);
	kgc_finalizers_init(&gc->finalizers, &gc->marking, &gc->queues);
	kgc_census_init(&gc->census, &gc->pool);
	kgc_relocation_init(&gc->relocation, &gc->workers, &gc->holes, &gc->pool);

	kgc_policy_init(&gc->policy, init->flags & KGC_INIT_MAX_PERCENT ? 0 : init->max_bytes);
	kgc_cycle_log_init(&gc->log, heap, init->flags & KGC_INIT_LOG);
	kgc_requests_init(&gc->requests, heap);
	kgc_pacer_init(&gc->pacer, &gc->policy, &gc->requests, &gc->workers, &gc->holes);
	gc->allocator = (struct kgc_allocator){ &gc->pacer, &gc->handshake, &gc->pool };
	kgc_snapshots_init(&gc->snapshots, &gc->allocator, &gc->marking, &gc->queues);
	kgc_driver_init(&gc->driver, init, kgc_collector_destroy);
	kgc_fork_init(&gc->fork);
	gc->settings = *init;
	return kgc_marking_init(&gc->marking, &gc->workers, &gc->satb,
				init->flags & KGC_INIT_VERIFY);
}

static int add_first_member(struct kgc_collector *gc)
{
	struct kgc_member *member = kgc_member_create(&gc->members);

	return member ? kgc_members_add(&gc->members, member, NULL) : -ENOMEM;
}

static int start(struct kgc_collector *gc)
{
	struct kgc_member *member = kgc_members_first(&gc->members);

	kgc_process_adopt(member->process, gc->heap.owner);
	kgc_threads_set_lasting(&gc->threads, KGC_THREAD_MEMBER, gc->heap.is_shared);
	return kgc_member_commit_common(member) ?: kgc_driver_start(gc);
}

/* With a @parent, it is an empty copy of that. */
static struct kgc_collector *create(const struct kgc_ioc_init *init, struct kgc_collector *parent)
{
	struct kgc_owner *owner = kgc_owner_create();
	struct kgc_collector *gc;
	int err;

	if (IS_ERR(owner))
		return ERR_CAST(owner);
	gc = kvzalloc(sizeof(*gc), GFP_KERNEL_ACCOUNT);
	if (!gc) {
		kgc_owner_destroy(owner);
		return ERR_PTR(-ENOMEM);
	}

	err = init_parts(gc, owner, init);
	if (parent)
		err = err ?: kgc_heap_reserve_like(&gc->heap, &parent->heap) ?:
		      add_first_member(gc);
	else
		err = err ?: kgc_heap_reserve(&gc->heap, init) ?: add_first_member(gc) ?: start(gc);
	if (err) {
		kgc_collector_stop(gc);
		kgc_collector_destroy(gc);
		return ERR_PTR(err);
	}
	return gc;
}

struct kgc_collector *kgc_collector_create(const struct kgc_ioc_init *init)
{
	int err = kgc_heap_check_init(init);

	return err ? ERR_PTR(err) : create(init, NULL);
}

struct kgc_collector *kgc_collector_fork(struct kgc_collector *gc, struct kgc_thread *thread)
{
	struct kgc_collector *copy = create(&gc->settings, gc);
	int err;

	if (IS_ERR(copy))
		return copy;
	err = kgc_fork_await(gc, thread, &copy);
	if (err && copy)
		kgc_collector_destroy(copy);
	return err ? ERR_PTR(err) : copy;
}

int kgc_collector_attach(struct kgc_member *member, struct kgc_ioc_attach *arg)
{
	struct kgc_collector *gc = kgc_collector_of(member);
	int err;

	kgc_roots_learn_pointer_guard(&gc->roots);
	err = kgc_thread_attach(&gc->threads, member, arg);
	/* A copy must run no cycle before the stack of the thread that forked is a root. */
	if (err || !READ_ONCE(gc->fork.needs_driver) || !xchg(&gc->fork.needs_driver, 0))
		return err;
	mutex_lock(&gc->pacer.quiescence);
	err = kgc_driver_start(gc);
	mutex_unlock(&gc->pacer.quiescence);
	if (err)
		kgc_heap_end(&gc->heap);
	return err;
}

int kgc_collector_join(struct kgc_collector *gc, const struct kgc_ioc_init *init)
{
	if (init->flags & (gc->heap.is_shared ? KGC_INIT_FORK_COPY : KGC_INIT_FORK_SHARE))
		return -EALREADY;
	if (init->flags & KGC_INIT_FORK_COPY)
		WRITE_ONCE(gc->heap.forks, true);
	return init->tagging.low_tags ? kgc_threads_set_tagging(&gc->threads, &init->tagging) : 0;
}

void kgc_collector_stop(struct kgc_collector *gc)
{
	kgc_heap_end(&gc->heap);
	kgc_workers_interrupt(&gc->workers);
}

void kgc_collector_destroy(struct kgc_collector *gc)
{
	kgc_workers_join(&gc->workers);
	kgc_stream_destroy(&gc->snapshots.stream);
	kgc_estate_destroy(&gc->fork.estate);
	kgc_census_destroy(&gc->census);
	kgc_finalizers_destroy(&gc->finalizers);
	kgc_queues_destroy(&gc->queues);
	kgc_marking_destroy(&gc->marking);
	kgc_handshake_destroy(&gc->handshake);
	kgc_threads_destroy(&gc->threads);
	kgc_members_destroy(&gc->members);
	kgc_roots_destroy(&gc->roots);
	kgc_heap_destroy(&gc->heap);
	kvfree(gc);
}

void kgc_collector_read_stats(struct kgc_collector *gc, struct kgc_stats *stats)
{
	struct kgc_heap *heap = &gc->heap;
	struct kgc_space *space = &heap->space;

	spin_lock(&heap->stats.lock);
	*stats = heap->stats.total;
	spin_unlock(&heap->stats.lock);

	spin_lock(&space->lock);
	stats->bytes_committed = kgc_space_committed(space);
	stats->bytes_returned = space->returned;
	spin_unlock(&space->lock);

	stats->size = sizeof(*stats);
	stats->host = kgc_owner_host();
	stats->max_bytes = READ_ONCE(space->max_bytes);
	stats->soft_limit = READ_ONCE(gc->driver.soft_limit);
	stats->bytes_metadata = atomic_long_read(&space->metadata);
	stats->workers = READ_ONCE(gc->workers.nr_threads);
	stats->pins = atomic_long_read(&gc->members.nr_pins);
	stats->members = atomic_read(&gc->members.present);
	stats->stalled_threads = kgc_pacer_stalled(&gc->pacer);
	stats->bytes_external = max(READ_ONCE(gc->pacer.external.bytes), 0L);
	kgc_threads_add_stats(&gc->threads, stats);
}

int kgc_collector_request_census(struct kgc_collector *gc)
{
	int err = kgc_heap_is_mapped(&gc->heap) ? kgc_heap_error(&gc->heap) : -ENODEV;

	if (err)
		return err;
	kgc_census_want(&gc->census);
	kgc_request(&gc->requests, KGC_REQUEST_FULL, KGC_CAUSE_CENSUS);
	return 0;
}
