// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/sched.h>

#include "control/collector.h"
#include "heap/cards.h"

void kgc_fork_init(struct kgc_fork *fork)
{
	mutex_init(&fork->turn);
	spin_lock_init(&fork->lock);
	kgc_estate_init(&fork->estate);
}

int kgc_fork_await(struct kgc_collector *gc, struct kgc_thread *thread, struct kgc_collector **copy)
{
	struct kgc_fork *fork = &gc->fork;
	int err;

	kgc_threads_name_heir(&(*copy)->threads, thread);
	if (mutex_lock_interruptible(&fork->turn))
		return -ERESTARTNOINTR;
	spin_lock(&fork->lock);
	WRITE_ONCE(fork->wanted, *copy);
	spin_unlock(&fork->lock);
	kgc_events_post(&gc->heap.events, KGC_EVENT_FORK);
	WRITE_ONCE(thread->waiting, true);
	wait_event_interruptible(gc->requests.wait,
				 !READ_ONCE(fork->wanted) || kgc_heap_error(&gc->heap));
	WRITE_ONCE(thread->waiting, false);

	spin_lock(&fork->lock);
	err = !fork->wanted ? fork->result : kgc_heap_error(&gc->heap) ?: -ERESTARTNOINTR;
	if (fork->filling == *copy)
		*copy = NULL;
	WRITE_ONCE(fork->wanted, NULL);
	spin_unlock(&fork->lock);
	mutex_unlock(&fork->turn);
	return err;
}

static bool has_dirty_cards(struct kgc_heap *heap, const struct kgc_region *region)
{
	size_t at, end, step = heap->space.layout.region_bytes;

	for (at = 0; at < region->bytes; at += step) {
		end = min(at + step, region->bytes);
		if (kgc_cards_find_line(&heap->space, !heap->phase.card_table, region, at,
					end) != end)
			return true;
	}
	return false;
}

static int claim(struct kgc_collector *gc, enum kgc_claim which)
{
	struct kgc_heap *heap = &gc->heap;
	struct kgc_region *region;
	unsigned long index;

	lockdep_assert_held(&gc->pacer.quiescence);
	if (!gc->fork.has_inherited)
		return 0;
	kgc_for_each_region(&heap->space, region, index) {
		if (kgc_heap_error(heap))
			return 0;
		if (region->inherited &&
		    (which == KGC_CLAIM_ALL || region->state == KGC_YOUNG ||
		     (which == KGC_CLAIM_DIRTY && has_dirty_cards(heap, region))) &&
		    !kgc_space_claim(&heap->space, region))
			return kgc_heap_error(heap) ? 0 : -ENOMEM;
		cond_resched();
	}
	if (which == KGC_CLAIM_ALL) {
		gc->fork.has_inherited = false;
		kgc_threads_set_lasting(&gc->threads, KGC_THREAD_SHARING, false);
	}
	return 0;
}

/* What the threads could change. */
static int copy_while_held(struct kgc_collector *copy, struct kgc_collector *gc)
{
	struct kgc_member *child = kgc_members_first(&copy->members);
	struct kgc_member *parent = kgc_members_first(&gc->members);

	/* The parent must put nothing new in the pages that the two may share. */
	kgc_eden_close(&gc->eden);
	gc->relocation.targets[KGC_OLD].region = NULL;
	copy->fork.cancels = READ_ONCE(parent->common->cancels);
	copy->roots.anchor = READ_ONCE(gc->roots.anchor);
	child->lineage = parent->lineage;
	return kgc_estate_add_regions(&copy->fork.estate, &copy->heap.space, &gc->heap.space,
				      gc->heap.phase.card_table) ?:
	       kgc_stack_table_copy(&child->stacks.table, &parent->stacks.table) ?:
	       kgc_pins_copy(&child->pins, &parent->pins, true) ?:
	       kgc_finalizers_copy(&copy->finalizers, &gc->finalizers);
}

static void copy_settings(struct kgc_collector *copy, struct kgc_collector *gc)
{
	copy->heap.phase.colours = gc->heap.phase.colours;
	copy->heap.phase.card_table = gc->heap.phase.card_table;
	mutex_lock(&gc->threads.lock);
	copy->heap.tagging = gc->heap.tagging;
	/* The records of ranges have stamps up to this. */
	copy->threads.sequence = gc->threads.sequence;
	copy->threads.lasting_flags = gc->threads.lasting_flags;
	mutex_unlock(&gc->threads.lock);
	copy->roots.pointer_guard = READ_ONCE(gc->roots.pointer_guard);
	copy->policy = gc->policy;
	copy->holes.owe_reserve = gc->holes.owe_reserve;
	copy->driver.soft_limit = READ_ONCE(gc->driver.soft_limit);
	kgc_external_add(&copy->pacer.external, READ_ONCE(gc->pacer.external.bytes));
	kgc_external_begin_cycle(&copy->pacer.external);
	kgc_external_end_full_cycle(&copy->pacer.external);
	kgc_count(&copy->heap, set, bytes_live, gc->heap.stats.total.bytes_live);
	kgc_count(&copy->heap, set, bytes_old, gc->heap.stats.total.bytes_old);
}

static int fill(struct kgc_collector *copy, struct kgc_collector *gc)
{
	/* A page is shared within one family only, so what is borrowed cannot be lent. */
	int err = claim(gc, KGC_CLAIM_ALL) ?: kgc_heap_error(&gc->heap) ?:
		  kgc_handshake_hold(&gc->handshake) ?: copy_while_held(copy, gc);

	kgc_handshake_release(&gc->handshake);
	err = err ?: kgc_types_copy(&copy->heap.types, &gc->heap.types) ?:
	      kgc_estate_add_tables(&copy->fork.estate, &copy->heap.space, &gc->heap.space,
				    gc->heap.tables);
	if (!err)
		copy_settings(copy, gc);
	return err;
}

struct kgc_collector *kgc_fork_serve(struct kgc_collector *gc)
{
	struct kgc_fork *fork = &gc->fork;
	struct kgc_collector *copy;
	int err;

	spin_lock(&fork->lock);
	copy = fork->wanted;
	fork->filling = copy;
	spin_unlock(&fork->lock);
	if (!copy)
		return NULL;

	err = fill(copy, gc);
	spin_lock(&fork->lock);
	fork->filling = NULL;
	if (fork->wanted == copy) {
		fork->result = err;
		WRITE_ONCE(fork->wanted, NULL);
		copy = NULL;
	}
	spin_unlock(&fork->lock);
	wake_up_all(&gc->requests.wait);
	return copy;
}

int kgc_fork_wake(struct kgc_collector *gc)
{
	struct kgc_member *member = kgc_members_first(&gc->members);
	struct kgc_heap *heap = &gc->heap;
	struct kgc_memory *memory = kgc_memory_wake(heap->space.memory);
	int err;

	if (IS_ERR(memory))
		return PTR_ERR(memory);
	heap->space.memory = memory;
	err = kgc_estate_settle(&gc->fork.estate, &heap->space, heap->tables,
				heap->phase.card_table) ?:
	      kgc_stack_table_wake(&member->stacks.table) ?: kgc_member_commit_common(member);
	if (err)
		return err;
	member->common->cancels = gc->fork.cancels;
	kgc_queues_wake(&gc->queues);
	kgc_threads_set_lasting(&gc->threads, KGC_THREAD_SHARING, kgc_memory_borrows(memory));
	gc->fork.has_inherited = true;
	gc->fork.needs_driver = 1;
	return 0;
}

int kgc_fork_claim(struct kgc_collector *gc, enum kgc_claim which)
{
	if (claim(gc, which))
		kgc_heap_fail(&gc->heap,
			      "there was no memory for its own copy of its parent's heap");
	return kgc_heap_error(&gc->heap);
}

bool kgc_fork_is_sharing(struct kgc_collector *gc)
{
	struct kgc_space *space = &gc->heap.space;

	if (space->lends)
		WRITE_ONCE(space->lends, kgc_memory_lends(space->memory));
	return space->lends || (gc->fork.has_inherited && kgc_memory_borrows(space->memory));
}
