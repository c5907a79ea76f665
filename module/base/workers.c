// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/ktime.h>
#include <linux/sched.h>

#include "base/workers.h"
#include "os/kthread.h"
#include "os/owner.h"

#define DEFAULT_MAX_THREADS	16

/* Beyond one for each CPU, since a thread may be preempted while it assists. */
#define SPARE_ASSISTS		2

/* A job that is done within this time is not worth waking anybody for. */
#define SOLO_NS			(200 * NSEC_PER_USEC)

/* However busy the program is, the workers may have this share of its CPUs, as those of Go do. */
#define LEAST_CPU_SHARE		4

void kgc_workers_init(struct kgc_workers *workers, struct kgc_heap *heap, unsigned int max_threads,
		      void (*between_slices)(void *arg), void *arg)
{
	workers->heap = heap;
	workers->between_slices = between_slices;
	workers->arg = arg;
	workers->nr_threads = 1;
	workers->max_threads = max_threads ?: DEFAULT_MAX_THREADS;
	workers->nr_assists = min_t(unsigned int, kgc_owner_cpus(heap->owner) + SPARE_ASSISTS,
				    KGC_MAX_ASSISTS);
	spin_lock_init(&workers->lock);
	init_waitqueue_head(&workers->wait);
}

static int start_worker(struct kgc_workers *workers, unsigned int worker, void (*fn)(void *arg),
			void *arg)
{
	struct kgc_kthread *kthread;

	workers->threads[worker].workers = workers;
	kthread = kgc_kthread_start(workers->heap->owner, worker, fn, arg);
	if (IS_ERR(kthread))
		return PTR_ERR(kthread);
	workers->threads[worker].kthread = kthread;
	return 0;
}

int kgc_workers_start(struct kgc_workers *workers, void (*drive)(void *arg), void *arg)
{
	return start_worker(workers, KGC_DRIVER, drive, arg);
}

void kgc_workers_interrupt(struct kgc_workers *workers)
{
	if (workers->threads[KGC_DRIVER].kthread)
		kgc_kthread_interrupt(workers->threads[KGC_DRIVER].kthread);
}

void kgc_workers_join(struct kgc_workers *workers)
{
	unsigned int i;

	/* The driver comes first, since it is what starts the others. */
	for (i = KGC_DRIVER; i < READ_ONCE(workers->nr_threads); i++) {
		if (workers->threads[i].kthread)
			kgc_kthread_join(workers->threads[i].kthread);
		workers->threads[i].kthread = NULL;
	}
}

void kgc_workers_wake(struct kgc_workers *workers)
{
	/* Litmus: sleeper. */
	if (wq_has_sleeper(&workers->wait))
		wake_up_all(&workers->wait);
}

void kgc_workers_offer(struct kgc_workers *workers)
{
	if (!kgc_workers_are_hungry(workers))
		return;
	WRITE_ONCE(workers->hungry, false);
	kgc_workers_wake(workers);
}

/* A wait's condition. Whoever finds no work says so first, so that an offer wakes it. */
static bool finds_work(struct kgc_workers *workers)
{
	struct kgc_job *job = READ_ONCE(workers->job);

	if (!job)
		return false;
	WRITE_ONCE(workers->hungry, true);
	return job->has_work(job);
}

static struct kgc_job *join_job(struct kgc_workers *workers, unsigned int worker)
{
	struct kgc_job *job;

	spin_lock(&workers->lock);
	job = workers->job;
	/* A thread that was called to the job before may not have been prepared for this one. */
	if (worker < KGC_FIRST_ASSIST ? worker >= workers->helping : job == &workers->loop.job)
		job = NULL;
	if (job)
		WRITE_ONCE(workers->inside, workers->inside + 1);
	spin_unlock(&workers->lock);
	return job;
}

static void hand_back(struct kgc_job *job, unsigned int worker)
{
	if (job->leave)
		job->leave(job, worker);
}

static void leave_job(struct kgc_workers *workers, struct kgc_job *job, unsigned int worker)
{
	hand_back(job, worker);
	spin_lock(&workers->lock);
	WRITE_ONCE(workers->inside, workers->inside - 1);
	spin_unlock(&workers->lock);
	kgc_workers_wake(workers);
}

static bool may_go_on(struct kgc_workers *workers)
{
	return READ_ONCE(workers->job) && !kgc_heap_error(workers->heap);
}

static void run_thread(void *arg)
{
	struct kgc_worker_thread *thread = arg;
	struct kgc_workers *workers = thread->workers;
	unsigned int worker = thread - workers->threads;
	struct kgc_job *job;

	for (;;) {
		wait_event_interruptible(workers->wait, kgc_heap_error(workers->heap) ||
					 (worker < READ_ONCE(workers->helping) &&
					  finds_work(workers)));
		if (kgc_heap_error(workers->heap))
			return;
		job = join_job(workers, worker);
		if (!job)
			continue;
		/* The mask changes only between jobs. */
		kgc_kthread_avoid(thread->kthread, &workers->busy_cpus);
		while (may_go_on(workers) && job->slice(job, worker)) {
			kgc_kthread_pause();
			cond_resched();
		}
		leave_job(workers, job, worker);
		cond_resched();
	}
}

void kgc_workers_place(struct kgc_workers *workers, unsigned int running)
{
	unsigned int cpus = kgc_owner_cpus(workers->heap->owner);

	workers->wanted = clamp(max(cpus - min(cpus, running), cpus / LEAST_CPU_SHARE), 1U,
				workers->max_threads);
	kgc_kthread_avoid(workers->threads[KGC_DRIVER].kthread, &workers->busy_cpus);
}

static bool make_ready(struct kgc_workers *workers, struct kgc_job *job, unsigned int worker)
{
	if (job->prepare && !job->prepare(job, worker))
		return false;
	if (worker < workers->nr_threads)
		return true;
	if (start_worker(workers, worker, run_thread, &workers->threads[worker]))
		return false;
	WRITE_ONCE(workers->nr_threads, worker + 1);
	return true;
}

static void call_threads(struct kgc_workers *workers, struct kgc_job *job)
{
	unsigned int ready = 1;

	while (ready < workers->wanted && make_ready(workers, job, ready))
		ready++;
	/* A thread takes the lock before it uses what was made ready for it. */
	spin_lock(&workers->lock);
	WRITE_ONCE(workers->helping, ready);
	spin_unlock(&workers->lock);
	if (ready > 1)
		kgc_workers_wake(workers);
}

static void open_job(struct kgc_workers *workers, struct kgc_job *job)
{
	WRITE_ONCE(workers->hungry, false);
	spin_lock(&workers->lock);
	WRITE_ONCE(workers->helping, 1);
	WRITE_ONCE(workers->job, job);
	spin_unlock(&workers->lock);
	if (job != &workers->loop.job)
		kgc_events_note_progress(&workers->heap->events);
}

static bool close_job(struct kgc_workers *workers, bool early)
{
	bool done;

	spin_lock(&workers->lock);
	done = early || (!workers->inside && !workers->job->has_work(workers->job));
	if (done)
		WRITE_ONCE(workers->job, NULL);
	spin_unlock(&workers->lock);
	return done;
}

static bool is_empty(struct kgc_workers *workers)
{
	bool empty;

	spin_lock(&workers->lock);
	empty = !workers->inside;
	spin_unlock(&workers->lock);
	return empty;
}

/* One that scans a stack may be waiting for a page that only the owner can provide. */
static void interrupt_helpers(struct kgc_workers *workers)
{
	unsigned int i;

	for (i = KGC_DRIVER + 1; i < workers->helping; i++)
		kgc_kthread_interrupt(workers->threads[i].kthread);
}

bool kgc_workers_run(struct kgc_workers *workers, struct kgc_job *job,
		     const struct kgc_yield *yield)
{
	struct kgc_heap *heap = workers->heap;
	u64 call_at = ktime_get_ns() + SOLO_NS;
	bool early = false;

	open_job(workers, job);
	for (;;) {
		while (!early && job->slice(job, KGC_DRIVER)) {
			if (call_at && ktime_get_ns() >= call_at) {
				call_threads(workers, job);
				call_at = 0;
			}
			workers->between_slices(workers->arg);
			kgc_kthread_pause();
			early = kgc_heap_error(heap) || (yield && yield->is_wanted(yield->arg));
		}
		hand_back(job, KGC_DRIVER);
		if (close_job(workers, early))
			break;
		/* These waits last until a worker shares or ends a slice. */
		wait_event_idle(workers->wait,
				is_empty(workers) || finds_work(workers) || kgc_heap_error(heap));
		WRITE_ONCE(workers->hungry, workers->helping > 1);
		early = kgc_heap_error(heap);
	}
	if (kgc_heap_error(heap))
		interrupt_helpers(workers);
	wait_event_idle(workers->wait, is_empty(workers));
	return !early && !kgc_heap_error(heap);
}

int kgc_workers_begin_assist(struct kgc_workers *workers)
{
	unsigned int i;

	for (i = 0; i < workers->nr_assists; i++)
		/* Litmus: assist_slot. */
		if (!test_and_set_bit_lock(i, &workers->assisting))
			return KGC_FIRST_ASSIST + i;
	return -EBUSY;
}

void kgc_workers_end_assist(struct kgc_workers *workers, unsigned int worker)
{
	/* Litmus: assist_slot. */
	clear_bit_unlock(worker - KGC_FIRST_ASSIST, &workers->assisting);
}

bool kgc_workers_assist(struct kgc_workers *workers, u64 ns)
{
	int worker = finds_work(workers) ? kgc_workers_begin_assist(workers) : -EBUSY;
	u64 start = ktime_get_ns();
	bool worked = false;
	struct kgc_job *job;

	if (worker < 0)
		return false;
	job = join_job(workers, worker);
	if (job) {
		while (may_go_on(workers) && ktime_get_ns() - start < ns && job->slice(job, worker))
			worked = true;
		leave_job(workers, job, worker);
	}
	kgc_workers_end_assist(workers, worker);
	return worked;
}
