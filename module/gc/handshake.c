// SPDX-License-Identifier: GPL-2.0
#include <linux/ktime.h>
#include <linux/sched.h>
#include <linux/smp.h>

#include "gc/heap.h"
#include "gc/roots.h"
#include "gc/signal.h"
#include "os/owner.h"
#include "os/trace.h"

/* A running thread traps well within this, and then need not wake the director. */
#define SPIN_NS		(15 * NSEC_PER_USEC)

/* A thread that has run this long without a helper gets its CPU taken for a moment. */
#define INSIST_NS	(200 * NSEC_PER_USEC)

/* A thread that is still busy after this long may have jumped out of its barrier. */
#define SUSPECT_NS	(2 * NSEC_PER_MSEC)

/* A thread counts as running if it called a helper within this many rounds. */
#define RECENT_ROUNDS	4

#define MIN_PAUSE_NS	(50 * NSEC_PER_USEC)
#define MAX_PAUSE_NS	(250 * NSEC_PER_MSEC)
#define WATCHDOG_NS	NSEC_PER_SEC

void kgc_handshake_init(struct kgc_handshake *handshake)
{
	handshake->sequence = 1;
	init_waitqueue_head(&handshake->wait);
}

void kgc_handshake_wake(struct kgc_heap *heap)
{
	wake_up_all(&heap->handshake.wait);
}

/* The part of an answer that follows the roots. */
static int finish_answer(struct kgc_heap *heap, struct kgc_thread *thread, bool retire)
{
	struct kgc_handshake *handshake = &heap->handshake;
	int err = kgc_thread_take_log(heap, thread);

	if (err)
		return err;
	if (retire)
		kgc_eden_retire(heap, thread);
	kgc_delay_point(KGC_PER_STEP);
	/* The handshake cannot end, and so its number cannot change, before the next line. */
	WRITE_ONCE(thread->answered, handshake->sequence);
	/*
	 * Fully ordered. Pairs with the acquire in all_answered().
	 * Litmus: all_answered, sleeper.
	 */
	if (atomic_dec_and_test(&handshake->unanswered) && wq_has_sleeper(&handshake->wait))
		kgc_handshake_wake(heap);
	return 0;
}

static int answer_own(struct kgc_heap *heap, struct kgc_thread *thread)
{
	unsigned int question = heap->handshake.question;
	int err = question & KGC_ASK_ROOTS ? kgc_roots_scan_current(heap, thread) : 0;

	return err ?: finish_answer(heap, thread, question & KGC_ASK_BUFFER);
}

int kgc_thread_enter(struct kgc_heap *heap, struct kgc_thread *thread)
{
	u64 start = 0;
	int err = 0;

	if (!mutex_trylock(&thread->lock)) {
		start = ktime_get_ns();
		if (mutex_lock_killable(&thread->lock))
			return -EINTR;
	}
	WRITE_ONCE(thread->cpu, raw_smp_processor_id());
	if (READ_ONCE(thread->armed)) {
		start = start ?: ktime_get_ns();
		while (!err && !kgc_thread_adopt(heap, thread))
			err = kgc_heap_error(heap) ?: answer_own(heap, thread);
	}
	if (start)
		kgc_count(heap, delay, answer_delays, ktime_get_ns() - start);

	err = err ?: kgc_heap_error(heap);
	if (err)
		kgc_thread_leave(thread);
	return err;
}

static bool take_roots(struct kgc_heap *heap, struct kgc_thread *thread, bool insist)
{
	struct kgc_snapshot *snapshot = &heap->handshake.snapshot;
	int err;

	if (!kgc_task_snapshot_begin(thread->task, snapshot, insist))
		return false;
	kgc_delay_point(KGC_PER_STEP);
	/* The roots of a snapshot that is then refused only keep some garbage. */
	err = kgc_roots_scan_snapshot(heap, thread, snapshot);
	if (!kgc_task_snapshot_end(thread->task, snapshot) || kgc_stacks_check(heap, err))
		return false;
	kgc_stacks_stamp_entered(heap, thread);
	return true;
}

static bool is_quiet(struct kgc_heap *heap, struct kgc_thread *thread, u64 waited)
{
	if (!kgc_thread_is_quiet(thread) && waited > SUSPECT_NS)
		thread->quiet = kgc_thread_has_abandoned(heap, thread);
	return thread->quiet;
}

static void answer_for(struct kgc_heap *heap, struct kgc_thread *thread, u64 waited)
{
	unsigned int question = heap->handshake.question;
	bool insist = waited > INSIST_NS;

	if (kgc_task_gone(thread->task, heap->owner)) {
		thread->gone = !finish_answer(heap, thread, true);
	} else if (is_quiet(heap, thread, waited) &&
		   (!(question & KGC_ASK_ROOTS) || take_roots(heap, thread, insist)) &&
		   !finish_answer(heap, thread, question & KGC_ASK_BUFFER)) {
		kgc_count(heap, add, answers_by_kernel, 1);
	}
}

/* Returns whether the thread has answered, one way or the other. */
static bool try_thread(struct kgc_heap *heap, struct kgc_thread *thread, u64 waited)
{
	u64 sequence = heap->handshake.sequence;

	if (READ_ONCE(thread->answered) != sequence && mutex_trylock(&thread->lock)) {
		if (thread->answered != sequence)
			answer_for(heap, thread, waited);
		mutex_unlock(&thread->lock);
	}
	return READ_ONCE(thread->answered) == sequence;
}

static bool all_answered(struct kgc_heap *heap)
{
	/* Pairs with the decrement in finish_answer(). Litmus: all_answered. */
	return !atomic_read_acquire(&heap->handshake.unanswered);
}

/* Returns how many threads were running, as far as their last adoption tells. */
static unsigned int begin(struct kgc_heap *heap, const struct kgc_phase *phase,
			  unsigned int question, struct list_head *pending)
{
	struct kgc_handshake *handshake = &heap->handshake;
	struct kgc_thread *thread;
	unsigned int running = 0;

	cpumask_clear(&handshake->busy_cpus);
	mutex_lock(&heap->threads.lock);
	/* A weak load reads the colours without this lock, in the steps that keep them. */
	if (heap->phase.colours != phase->colours)
		heap->phase.colours = phase->colours;
	heap->phase.log_mask = phase->log_mask;
	heap->phase.flags = phase->flags;
	heap->phase.card_table = phase->card_table;
	handshake->question = question;
	WRITE_ONCE(handshake->sequence, handshake->sequence + 1);
	atomic_set(&handshake->unanswered, heap->threads.count);
	list_for_each_entry(thread, &heap->threads.all, link) {
		if (handshake->sequence - thread->adopted <= RECENT_ROUNDS &&
		    !READ_ONCE(thread->waiting)) {
			cpumask_set_cpu(READ_ONCE(thread->cpu), &handshake->busy_cpus);
			running++;
		}
		kgc_delay_point(KGC_PER_STEP);
		WRITE_ONCE(thread->block->newest_colours, phase->colours);
		kgc_thread_arm(thread);
		list_add_tail(&thread->pending, pending);
	}
	mutex_unlock(&heap->threads.lock);
	return running;
}

static void try_pending(struct kgc_heap *heap, struct list_head *pending, u64 waited)
{
	struct kgc_thread *thread, *next;

	list_for_each_entry_safe(thread, next, pending, pending) {
		if (kgc_heap_error(heap))
			return;
		if (try_thread(heap, thread, waited)) {
			list_del(&thread->pending);
			if (thread->gone)
				kgc_thread_remove(heap, thread);
		}
		cond_resched();
	}
}

static void bark(struct kgc_heap *heap, struct kgc_thread *thread)
{
	int id = kgc_task_id(thread->task);
	char message[96];

	snprintf(message, sizeof(message), "thread %d holds up a cycle: %s", id,
		 READ_ONCE(thread->block->busy) ? "it has stopped inside a helper" :
						  "its stack cannot be scanned");
	kgc_owner_log(heap->owner, message);
	kgc_count(heap, set, slow_thread, id);
	kgc_count(heap, add, slow_handshakes, 1);
}

int kgc_handshake(struct kgc_heap *heap, const struct kgc_phase *phase, unsigned int question)
{
	struct kgc_handshake *handshake = &heap->handshake;
	u64 start = ktime_get_ns(), waited = 0;
	bool barked = false;
	LIST_HEAD(pending);

	if (kgc_heap_error(heap))
		return kgc_heap_error(heap);
	kgc_delay_point(KGC_PER_STEP);
	handshake->running = begin(heap, phase, question, &pending);
	while (handshake->running && !all_answered(heap) && ktime_get_ns() - start < SPIN_NS)
		cpu_relax();

	for (;;) {
		u64 pause;

		try_pending(heap, &pending, waited);
		waited = ktime_get_ns() - start;
		if (all_answered(heap) || kgc_heap_error(heap))
			break;
		if (waited > WATCHDOG_NS && !barked && !list_empty(&pending)) {
			bark(heap, list_first_entry(&pending, struct kgc_thread, pending));
			barked = true;
		}
		pause = clamp_t(u64, waited / 4, MIN_PAUSE_NS, MAX_PAUSE_NS);
		wait_event_interruptible_hrtimeout(handshake->wait,
						   all_answered(heap) || kgc_heap_error(heap),
						   ns_to_ktime(pause));
	}

	trace_kgc_handshake(heap->owner, handshake->sequence, question & KGC_ASK_ROOTS, waited);
	kgc_count(heap, add, handshakes, 1);
	kgc_count(heap, add, handshake_ns, waited);
	kgc_count(heap, raise, handshake_max_ns, waited);
	kgc_delay_point(KGC_PER_STEP);
	kgc_crew_steer(heap);
	return kgc_heap_error(heap);
}
