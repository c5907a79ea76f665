/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A heap with all the parts of its collector. Only the driver, the cycle and the device see
 * the whole; every other part is handed just those below it that it uses.
 *
 * Three kinds of thread work on one. The driver runs the cycles. Other kernel threads, and
 * allocating threads that are being paced, join its jobs as workers. The owner's threads come
 * in through ioctls, and count as being in a barrier while they hold their own lock: no
 * handshake that begins meanwhile can end.
 *
 * Lock order, outermost first. Two locks on one line are never held together.
 *
 *	the turn of one of the pacer's queues, fork.turn
 *	pacer.quiescence
 *	thread->lock
 *	relocation.tables_lock, stacks.lock, pins.lock, queues.lock, types.lock
 *	relocation.reserve_lock
 *	members.lock, marking.weak.lock, threads.lock, relocation.target_lock
 *	space.span_lock
 *	the lock of the family that shares the pages
 *	eden.lock
 *	every other spinlock
 */
#ifndef KGC_CONTROL_COLLECTOR_H
#define KGC_CONTROL_COLLECTOR_H

#include "control/allocate.h"
#include "control/driver.h"
#include "control/fork.h"
#include "control/snapshots.h"
#include "mark/census.h"
#include "mark/finalize.h"
#include "relocate/relocation.h"

/* The members are in the order of the layers, and each one's header describes it. */
struct kgc_collector {
	struct kgc_heap heap;
	struct kgc_workers workers ____cacheline_aligned;

	struct kgc_threads threads ____cacheline_aligned;
	struct kgc_satb satb;
	struct kgc_notices notices;
	struct kgc_roots roots;
	struct kgc_members members;
	struct kgc_handshake handshake;

	struct kgc_eden eden ____cacheline_aligned;
	struct kgc_holes holes;
	struct kgc_pool pool;

	struct kgc_marking marking ____cacheline_aligned;
	struct kgc_queues queues;
	struct kgc_finalizers finalizers;
	struct kgc_census census;

	struct kgc_relocation relocation ____cacheline_aligned;

	struct kgc_policy policy;
	struct kgc_cycle_log log;
	struct kgc_requests requests;
	struct kgc_pacer pacer;
	struct kgc_allocator allocator;
	struct kgc_snapshots snapshots;
	struct kgc_driver driver;
	struct kgc_fork fork;
	struct kgc_ioc_init settings;
};

static inline struct kgc_collector *kgc_collector_of(const struct kgc_member *member)
{
	return container_of(member->members, struct kgc_collector, members);
}

/* For the calling process, which is its first member. */
struct kgc_collector *kgc_collector_create(const struct kgc_ioc_init *init);

/* For the calling @thread, which is about to fork. The copy is asleep; see fork.h. */
struct kgc_collector *kgc_collector_fork(struct kgc_collector *gc, struct kgc_thread *thread);

/* For KGC_IOC_ATTACH. */
int kgc_collector_attach(struct kgc_member *member, struct kgc_ioc_attach *arg);

/* Ends the heap and every wait on it, without waiting itself. */
void kgc_collector_stop(struct kgc_collector *gc);

/* After kgc_collector_stop(), once no ioctl is left inside. */
void kgc_collector_destroy(struct kgc_collector *gc);

/* For a further KGC_IOC_INIT of the process that has the heap. */
int kgc_collector_join(struct kgc_collector *gc, const struct kgc_ioc_init *init);

void kgc_collector_read_stats(struct kgc_collector *gc, struct kgc_stats *stats);

/* Asks for a cycle that takes a census. Does not sleep. */
int kgc_collector_request_census(struct kgc_collector *gc);

#endif /* KGC_CONTROL_COLLECTOR_H */
