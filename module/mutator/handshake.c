// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/jiffies.h>
#include <linux/ktime.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "base/loop.h"
#include "mutator/abandon.h"
#include "mutator/handshake.h"
#include "mutator/thread_roots.h"
#include "mutator/tlab.h"
#include "mutator/unborn.h"
#include "os/kthread.h"
#include "os/trace.h"

/* A running thread traps well within this, and then need not wake the driver. */
#define SPIN_NS		(15 * NSEC_PER_USEC)

/* A thread that has run this long without a helper gets its CPU taken for a moment. */
#define INSIST_NS	(200 * NSEC_PER_USEC)

/* A thread that is still busy after this long may have jumped out of its barrier. */
#define SUSPECT_NS	(2 * NSEC_PER_MSEC)

/* Fewer threads than this are scanned before other workers would have woken. */
#define MANY_THREADS	8

/* A thread counts as running if it called a helper within this many rounds. */
#define RECENT_ROUNDS	4

/* Between attempts the driver sleeps for a share of what it has waited so far. */
#define PAUSE_SHARE	4
#define MIN_PAUSE_NS	(50 * NSEC_PER_USEC)
#define MAX_PAUSE_NS	(250 * NSEC_PER_MSEC)

/* A thread that only a lucky moment can catch gets an attempt this often. */
#define MAX_RETRY_NS	(2 * NSEC_PER_MSEC)

/* A scan that succeeds only after this long is saved for the next round. */
#define ELUSIVE_NS	(20 * NSEC_PER_MSEC)

/* No round takes this long unless a thread has stopped in a barrier. */
#define HELD_UP_NS	(250 * NSEC_PER_MSEC)

/* After this long, the thread that holds the round up is named. */
#define WATCHDOG_NS	NSEC_PER_SEC

/* How long to give reclaim when there is no memory to swap a range's page in. */
#define RESCAN_JIFFIES	(HZ / 50)

void kgc_handshake_init(struct kgc_handshake *handshake, struct kgc_threads *threads,
			struct kgc_satb *satb, struct kgc_notices *notices,
			struct kgc_members *members, struct kgc_workers *workers,
			void (*shorten_satb)(struct kgc_handshake *handshake))
{
	handshake->heap = threads->heap;
	handshake->threads = threads;
	handshake->satb = satb;
	handshake->notices = notices;
	handshake->members = members;
	handshake->workers = workers;
	handshake->shorten_satb = shorten_satb;
	init_waitqueue_head(&handshake->wait);
	init_waitqueue_head(&handshake->hold_wait);
	handshake->snapshots[KGC_DRIVER] = &handshake->snapshot;
}

void kgc_handshake_destroy(struct kgc_handshake *handshake)
{
	unsigned int i;

	for (i = KGC_DRIVER + 1; i < KGC_MAX_WORKERS; i++)
		kvfree(handshake->snapshots[i]);
}

void kgc_handshake_wake(struct kgc_handshake *handshake)
{
	wake_up_all(&handshake->wait);
}

bool kgc_handshake_is_held_up(const struct kgc_handshake *handshake)
{
	u64 began = READ_ONCE(handshake->began_ns);

	return began && ktime_get_ns() > began + HELD_UP_NS;
}

/* The part of an answer that follows the roots. */
static int finish_answer(struct kgc_handshake *handshake, struct kgc_thread *thread, bool retire)
{
	int err = kgc_satb_take_buffer(handshake->satb, thread) ?:
		  kgc_notices_take_block(handshake->notices, thread);

	if (err)
		return err;
	if (retire)
		kgc_tlab_retire(thread);
	kgc_delay_point(KGC_PER_STEP);
	/* The handshake cannot end, and so its number cannot change, before the next line. */
	WRITE_ONCE(thread->answered, handshake->threads->sequence);
	/*
	 * Fully ordered. Pairs with the acquire in all_answered().
	 * Litmus: all_answered, sleeper.
	 */
	if (atomic_dec_and_test(&handshake->unanswered) && wq_has_sleeper(&handshake->wait))
		kgc_handshake_wake(handshake);
	return 0;
}

static int answer_own(struct kgc_handshake *handshake, struct kgc_thread *thread)
{
	unsigned int question = handshake->question;
	int err = 0;

	if (question & KGC_ASK_ROOTS)
		err = kgc_thread_scan_own_roots(thread, &thread->member->stacks);
	return err ?: finish_answer(handshake, thread, question & KGC_ASK_TLAB);
}

/* Changes the hold to @to if it is @from. Returns whether it did. */
static bool change_hold(struct kgc_handshake *handshake, enum kgc_hold from, enum kgc_hold to)
{
	struct kgc_threads *threads = handshake->threads;
	bool changes;

	mutex_lock(&threads->lock);
	changes = threads->hold == from;
	if (changes)
		WRITE_ONCE(threads->hold, to);
	mutex_unlock(&threads->lock);
	if (changes && !to)
		wake_up_all(&handshake->hold_wait);
	return changes;
}

/* A firm hold lasts as long as the copy. One that is gathering may be waiting for any thread. */
static int wait_in_hold(struct kgc_handshake *handshake, struct kgc_thread *thread)
{
	struct kgc_threads *threads = handshake->threads;
	long left = wait_event_killable_timeout(handshake->hold_wait, !READ_ONCE(threads->hold) ||
						thread->answered != READ_ONCE(threads->sequence),
						HELD_UP_NS * HZ / NSEC_PER_SEC);

	if (!left)
		change_hold(handshake, KGC_HOLD_GATHERING, KGC_HOLD_NONE);
	return left < 0 && fatal_signal_pending(current) ? -EINTR : 0;
}

static int catch_up(struct kgc_handshake *handshake, struct kgc_thread *thread)
{
	int behind, err = 0;

	while (!err && (behind = kgc_thread_adopt(thread)))
		err = kgc_heap_error(handshake->heap) ?:
		      behind == -EBUSY ? wait_in_hold(handshake, thread) :
					 answer_own(handshake, thread);
	return err;
}

int kgc_thread_enter(struct kgc_handshake *handshake, struct kgc_thread *thread)
{
	struct kgc_heap *heap = handshake->heap;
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
		err = catch_up(handshake, thread);
	}
	if (start)
		kgc_count(heap, delay, answer_delays, ktime_get_ns() - start);

	err = err ?: kgc_heap_error(heap);
	if (err)
		kgc_thread_leave(thread);
	return err;
}

static bool is_quiet(struct kgc_thread *thread, struct kgc_snapshot *snapshot, u64 waited)
{
	if (!kgc_thread_is_quiet(thread) && waited > SUSPECT_NS)
		thread->quiet = kgc_thread_has_abandoned(thread, &thread->member->stacks, snapshot);
	return thread->quiet;
}

/* A process that has unmapped the heap may run on. */
static bool is_gone(struct kgc_thread *thread)
{
	return kgc_member_has_left(thread->member) ||
	       (thread->task && kgc_task_gone(thread->task, thread->member->process));
}

static void answer_for(struct kgc_handshake *handshake, struct kgc_thread *thread,
		       struct kgc_snapshot *snapshot, u64 waited)
{
	unsigned int question = handshake->question;

	if (is_gone(thread)) {
		thread->gone = !finish_answer(handshake, thread, true);
		return;
	}
	if (!thread->task) {
		if (!(question & KGC_ASK_ROOTS) || kgc_unborn_note_roots(thread))
			finish_answer(handshake, thread, false);
		return;
	}
	if (!is_quiet(thread, snapshot, waited))
		return;
	if ((question & KGC_ASK_ROOTS) &&
	    !kgc_thread_scan_roots(thread, &thread->member->stacks, snapshot, waited > INSIST_NS,
				   waited > ELUSIVE_NS))
		return;
	if (!finish_answer(handshake, thread, question & KGC_ASK_TLAB))
		kgc_count(handshake->heap, add, answers_by_kernel, 1);
}

/* Returns whether the thread has answered, one way or the other. */
static bool try_thread(struct kgc_handshake *handshake, struct kgc_thread *thread,
		       unsigned int worker, u64 waited)
{
	u64 sequence = handshake->threads->sequence;

	if (READ_ONCE(thread->answered) != sequence && mutex_trylock(&thread->lock)) {
		if (thread->answered != sequence)
			answer_for(handshake, thread, handshake->snapshots[worker], waited);
		mutex_unlock(&thread->lock);
	}
	return READ_ONCE(thread->answered) == sequence;
}

static bool all_answered(struct kgc_handshake *handshake)
{
	/* Pairs with the decrement in finish_answer(). Litmus: all_answered. */
	return !atomic_read_acquire(&handshake->unanswered);
}

static bool is_over(struct kgc_handshake *handshake)
{
	return all_answered(handshake) || kgc_heap_error(handshake->heap);
}

/* Arms every thread. Returns how many were running, as far as their last adoption tells. */
static unsigned int begin(struct kgc_handshake *handshake, const struct kgc_phase *phase,
			  unsigned int question, struct list_head *pending)
{
	struct cpumask *busy_cpus = &handshake->workers->busy_cpus;
	struct kgc_threads *threads = handshake->threads;
	struct kgc_heap *heap = handshake->heap;
	struct kgc_thread *thread;
	unsigned int running = 0;

	cpumask_clear(busy_cpus);
	mutex_lock(&threads->lock);
	/* A weak load reads the colours without this lock, in the steps that keep them. */
	if (heap->phase.colours != phase->colours)
		heap->phase.colours = phase->colours;
	heap->phase.log_mask = phase->log_mask;
	heap->phase.flags = phase->flags | (question & KGC_ASK_ROOTS ? KGC_SCANNING_FLAGS : 0);
	heap->phase.card_table = phase->card_table;
	handshake->question = question;
	if (question & KGC_ASK_HOLD)
		WRITE_ONCE(threads->hold, KGC_HOLD_GATHERING);
	WRITE_ONCE(threads->sequence, threads->sequence + 1);
	atomic_set(&handshake->unanswered, threads->count);
	list_for_each_entry(thread, &threads->all, link) {
		if (threads->sequence - thread->adopted <= RECENT_ROUNDS &&
		    !READ_ONCE(thread->waiting)) {
			cpumask_set_cpu(READ_ONCE(thread->cpu), busy_cpus);
			running++;
		}
		kgc_delay_point(KGC_PER_STEP);
		WRITE_ONCE(thread->block->newest_colours, phase->colours);
		kgc_thread_arm(thread);
		list_add_tail(&thread->pending, pending);
	}
	mutex_unlock(&threads->lock);
	return running;
}

static void try_pending(struct kgc_handshake *handshake, struct list_head *pending, u64 waited)
{
	struct kgc_thread *thread, *next;

	list_for_each_entry_safe(thread, next, pending, pending) {
		if (kgc_heap_error(handshake->heap))
			return;
		if (try_thread(handshake, thread, KGC_DRIVER, waited)) {
			list_del(&thread->pending);
			if (thread->gone) {
				kgc_stacks_take_spare(&thread->member->stacks, thread);
				kgc_thread_remove(thread);
			}
		}
		cond_resched();
	}
}

/* The first attempt at each of many threads, which is all that one that sleeps needs. */
struct first_pass {
	struct kgc_handshake *handshake;
	struct list_head *pending;
	spinlock_t lock;	/* guards the next */
	struct list_head *last;
};

static bool prepare_to_scan(void *arg, unsigned int worker)
{
	struct kgc_snapshot **snapshot = &((struct first_pass *)arg)->handshake->snapshots[worker];

	*snapshot = *snapshot ?: kvmalloc(sizeof(**snapshot), KGC_GFP_QUIET);
	return *snapshot;
}

static bool scan_next(void *arg, unsigned int worker)
{
	struct first_pass *pass = arg;
	struct list_head *next;

	spin_lock(&pass->lock);
	next = pass->last->next;
	if (next != pass->pending)
		pass->last = next;
	spin_unlock(&pass->lock);
	if (next == pass->pending)
		return false;
	try_thread(pass->handshake, list_entry(next, struct kgc_thread, pending), worker, 0);
	return true;
}

static void scan_in_parallel(struct kgc_handshake *handshake, struct list_head *pending)
{
	struct first_pass pass = { .handshake = handshake, .pending = pending, .last = pending };

	spin_lock_init(&pass.lock);
	kgc_loop_until_done(handshake->workers, prepare_to_scan, scan_next, &pass);
}

static void report_slow_thread(struct kgc_heap *heap, struct kgc_thread *thread)
{
	char message[96];
	int id;

	mutex_lock(&thread->threads->lock);
	id = kgc_thread_id(thread);
	mutex_unlock(&thread->threads->lock);
	snprintf(message, sizeof(message), "thread %d holds up a cycle: %s", id,
		 !id ? "it was forked, and has yet to attach" :
		 READ_ONCE(thread->block->busy) ? "it has stopped inside a helper" :
						  "its stack cannot be scanned");
	kgc_owner_log(heap->owner, message);
	kgc_count(heap, set, slow_thread, id);
	kgc_count(heap, add, slow_handshakes, 1);
}

/* @spent is how long the last attempts took. */
static u64 pause_for(struct list_head *pending, u64 waited, u64 spent)
{
	struct kgc_thread *thread = list_first_entry_or_null(pending, struct kgc_thread, pending);
	u64 most = thread && READ_ONCE(thread->quiet) ? max_t(u64, spent, MAX_RETRY_NS) :
							MAX_PAUSE_NS;

	return clamp_t(u64, waited / PAUSE_SHARE, MIN_PAUSE_NS, most);
}

/* Returns how long it took. */
static u64 await_answers(struct kgc_handshake *handshake, struct list_head *pending, u64 start)
{
	bool reported = false;
	u64 waited = 0;

	for (;;) {
		u64 tried = ktime_get_ns(), pause;

		try_pending(handshake, pending, waited);
		waited = ktime_get_ns() - start;
		if (is_over(handshake))
			return waited;
		if (waited > WATCHDOG_NS && !reported && !list_empty(pending)) {
			report_slow_thread(handshake->heap,
					   list_first_entry(pending, struct kgc_thread, pending));
			reported = true;
		}
		pause = pause_for(pending, waited, start + waited - tried);
		wait_event_interruptible_hrtimeout(handshake->wait, is_over(handshake) ||
						   kgc_satb_is_long(handshake->satb),
						   ns_to_ktime(pause));
		if (kgc_satb_is_long(handshake->satb))
			handshake->shorten_satb(handshake);
		kgc_kthread_pause();
	}
}

static void run_round(struct kgc_handshake *handshake, const struct kgc_phase *phase,
		      unsigned int question)
{
	struct kgc_heap *heap = handshake->heap;
	u64 waited, start = ktime_get_ns();
	unsigned int running;
	LIST_HEAD(pending);

	kgc_delay_point(KGC_PER_STEP);
	running = begin(handshake, phase, question, &pending);
	while (running && !all_answered(handshake) && ktime_get_ns() - start < SPIN_NS)
		cpu_relax();
	WRITE_ONCE(handshake->began_ns, start);
	if ((question & KGC_ASK_ROOTS) && atomic_read(&handshake->unanswered) >= MANY_THREADS)
		scan_in_parallel(handshake, &pending);
	waited = await_answers(handshake, &pending, start);
	WRITE_ONCE(handshake->began_ns, 0);

	trace_kgc_handshake(heap->owner, handshake->threads->sequence, question & KGC_ASK_ROOTS,
			    waited);
	kgc_count(heap, add, handshakes, 1);
	kgc_count(heap, add, handshake_ns, waited);
	kgc_count(heap, raise, handshake_max_ns, waited);
	kgc_delay_point(KGC_PER_STEP);
	kgc_workers_place(handshake->workers, running);
}

/* A range that can never be read fails the heap, so only an unborn member keeps this going. */
static void scan_unentered_ranges(struct kgc_handshake *handshake, struct kgc_member *member)
{
	u32 id = 0;

	while (kgc_member_scan_parked(member, &id) && !kgc_heap_error(handshake->heap)) {
		wait_event_interruptible_timeout(handshake->wait, kgc_heap_error(handshake->heap) ||
						 kgc_satb_is_long(handshake->satb), RESCAN_JIFFIES);
		if (kgc_satb_is_long(handshake->satb))
			handshake->shorten_satb(handshake);
		kgc_kthread_pause();
	}
}

int kgc_handshake(struct kgc_handshake *handshake, const struct kgc_phase *phase,
		  unsigned int question)
{
	struct kgc_member *member = NULL;

	if (kgc_heap_error(handshake->heap))
		return kgc_heap_error(handshake->heap);
	if (question & KGC_ASK_ROOTS)
		kgc_members_set_scanning(handshake->members, handshake->threads->sequence + 1);
	run_round(handshake, phase, question);
	if (question & KGC_ASK_ROOTS) {
		while ((member = kgc_members_next(handshake->members, member)))
			scan_unentered_ranges(handshake, member);
		kgc_members_set_scanning(handshake->members, 0);
	}
	return kgc_heap_error(handshake->heap);
}

int kgc_handshake_hold(struct kgc_handshake *handshake)
{
	int err;

	do {
		err = kgc_handshake(handshake, &handshake->heap->phase,
				    KGC_ASK_TLAB | KGC_ASK_HOLD);
	} while (!err && !change_hold(handshake, KGC_HOLD_GATHERING, KGC_HOLD_FIRM));
	return err;
}

void kgc_handshake_release(struct kgc_handshake *handshake)
{
	if (!change_hold(handshake, KGC_HOLD_FIRM, KGC_HOLD_NONE))
		change_hold(handshake, KGC_HOLD_GATHERING, KGC_HOLD_NONE);
}
