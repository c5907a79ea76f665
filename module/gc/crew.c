// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>
#include <linux/ktime.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "gc/heap.h"
#include "os/owner.h"
#include "os/runner.h"

#define DEFAULT_MAX_RUNNERS	16

/* A job that is done within this many slices is not worth waking anybody for. */
#define SOLO_SLICES		8

void kgc_crew_init(struct kgc_crew *crew)
{
	spin_lock_init(&crew->lock);
	init_waitqueue_head(&crew->wait);
}

static struct kgc_worker *new_worker(struct kgc_heap *heap, unsigned int index)
{
	struct kgc_worker *worker = kvzalloc(sizeof(*worker), KGC_GFP_QUIET);

	if (worker) {
		worker->heap = heap;
		worker->index = index;
		worker->marker.heap = heap;
		worker->copier.heap = heap;
	}
	return worker;
}

int kgc_crew_hire(struct kgc_heap *heap, unsigned int max_runners)
{
	unsigned int nr_guests = min(kgc_owner_cpus(heap->owner) + 2, (unsigned int)KGC_MAX_GUESTS);
	struct kgc_crew *crew = &heap->crew;

	crew->max_runners = max_runners ?: DEFAULT_MAX_RUNNERS;
	crew->workers[0] = new_worker(heap, 0);
	if (!crew->workers[0])
		return -ENOMEM;
	crew->nr_runners = 1;
	for (; crew->nr_guests < nr_guests; crew->nr_guests++) {
		crew->guests[crew->nr_guests] = new_worker(heap, 0);
		if (!crew->guests[crew->nr_guests])
			return -ENOMEM;
	}
	return 0;
}

void kgc_crew_dismiss(struct kgc_heap *heap)
{
	struct kgc_crew *crew = &heap->crew;
	unsigned int i;

	for (i = 0; i < crew->nr_runners; i++) {
		if (i)
			kgc_runner_join(crew->workers[i]->runner);
		kvfree(crew->workers[i]);
	}
	for (i = 0; i < crew->nr_guests; i++)
		kvfree(crew->guests[i]);
}

void kgc_crew_wake(struct kgc_heap *heap)
{
	/* Litmus: sleeper. */
	if (wq_has_sleeper(&heap->crew.wait))
		wake_up_all(&heap->crew.wait);
}

void kgc_crew_offer(struct kgc_heap *heap)
{
	if (!kgc_crew_is_hungry(&heap->crew))
		return;
	WRITE_ONCE(heap->crew.hungry, false);
	kgc_crew_wake(heap);
}

/* A wait's condition. Whoever finds no work says so first, so that an offer wakes it. */
static bool finds_work(struct kgc_heap *heap)
{
	const struct kgc_job *job = READ_ONCE(heap->crew.job);

	if (!job)
		return false;
	WRITE_ONCE(heap->crew.hungry, true);
	return job->has_work(heap);
}

static const struct kgc_job *join(struct kgc_crew *crew)
{
	const struct kgc_job *job;

	spin_lock(&crew->lock);
	job = crew->job;
	if (job)
		WRITE_ONCE(crew->inside, crew->inside + 1);
	spin_unlock(&crew->lock);
	return job;
}

static void part(struct kgc_worker *worker, const struct kgc_job *job)
{
	struct kgc_crew *crew = &worker->heap->crew;

	job->leave(worker);
	spin_lock(&crew->lock);
	WRITE_ONCE(crew->inside, crew->inside - 1);
	spin_unlock(&crew->lock);
	kgc_crew_wake(worker->heap);
}

static bool may_go_on(struct kgc_heap *heap)
{
	return READ_ONCE(heap->crew.job) && !kgc_heap_error(heap);
}

static bool is_called(struct kgc_worker *worker)
{
	return worker->index < READ_ONCE(worker->heap->crew.helping);
}

static void run_runner(void *arg)
{
	struct kgc_worker *worker = arg;
	struct kgc_heap *heap = worker->heap;
	const struct kgc_job *job;

	for (;;) {
		wait_event_interruptible(heap->crew.wait, kgc_heap_error(heap) ||
					 (is_called(worker) && finds_work(heap)));
		if (kgc_heap_error(heap))
			return;
		job = join(&heap->crew);
		if (!job)
			continue;
		/* Handshakes and jobs take turns, so the mask stands still. */
		kgc_runner_avoid(worker->runner, &heap->handshake.busy_cpus);
		while (may_go_on(heap) && job->slice(worker))
			cond_resched();
		part(worker, job);
		cond_resched();
	}
}

static bool add_runner(struct kgc_heap *heap)
{
	struct kgc_crew *crew = &heap->crew;
	struct kgc_worker *worker = new_worker(heap, crew->nr_runners);

	if (!worker)
		return false;
	worker->runner = kgc_runner_start(heap->owner, worker->index, run_runner, worker);
	if (IS_ERR(worker->runner)) {
		kvfree(worker);
		return false;
	}
	crew->workers[worker->index] = worker;
	WRITE_ONCE(crew->nr_runners, crew->nr_runners + 1);
	return true;
}

void kgc_crew_steer(struct kgc_heap *heap)
{
	unsigned int cpus = kgc_owner_cpus(heap->owner);
	struct kgc_crew *crew = &heap->crew;

	crew->wanted = clamp(cpus - min(cpus, heap->handshake.running), 1U, crew->max_runners);
	kgc_runner_avoid(heap->director.runner, &heap->handshake.busy_cpus);
}

static void call_runners(struct kgc_heap *heap)
{
	struct kgc_crew *crew = &heap->crew;

	while (crew->nr_runners < crew->wanted && add_runner(heap))
		;
	/* A new runner acts on this, and then takes the lock before it reads worker->runner. */
	spin_lock(&crew->lock);
	WRITE_ONCE(crew->helping, crew->wanted);
	spin_unlock(&crew->lock);
	if (crew->wanted > 1)
		kgc_crew_wake(heap);
}

static void open_job(struct kgc_heap *heap, const struct kgc_job *job)
{
	struct kgc_crew *crew = &heap->crew;

	WRITE_ONCE(crew->helping, 1);
	WRITE_ONCE(crew->hungry, false);
	spin_lock(&crew->lock);
	WRITE_ONCE(crew->job, job);
	spin_unlock(&crew->lock);
	kgc_pacer_wake(heap);
}

static bool close_job(struct kgc_heap *heap, bool early)
{
	struct kgc_crew *crew = &heap->crew;
	bool done;

	spin_lock(&crew->lock);
	done = early || (!crew->inside && !crew->job->has_work(heap));
	if (done)
		WRITE_ONCE(crew->job, NULL);
	spin_unlock(&crew->lock);
	return done;
}

static bool is_empty(struct kgc_crew *crew)
{
	bool empty;

	spin_lock(&crew->lock);
	empty = !crew->inside;
	spin_unlock(&crew->lock);
	return empty;
}

bool kgc_crew_run(struct kgc_heap *heap, const struct kgc_job *job,
		  bool (*yield)(struct kgc_heap *heap))
{
	struct kgc_crew *crew = &heap->crew;
	struct kgc_worker *worker = crew->workers[0];
	unsigned long slices = 0;
	bool early = false;

	open_job(heap, job);
	for (;;) {
		while (!early && job->slice(worker)) {
			if (++slices == SOLO_SLICES)
				call_runners(heap);
			kgc_director_breathe(heap);
			early = kgc_heap_error(heap) || (yield && yield(heap));
		}
		job->leave(worker);
		if (close_job(heap, early))
			break;
		/* These waits last until a worker shares or ends a slice. */
		wait_event_idle(crew->wait, is_empty(crew) || finds_work(heap));
		WRITE_ONCE(crew->hungry, crew->helping > 1);
		early = kgc_heap_error(heap);
	}
	wait_event_idle(crew->wait, is_empty(crew));
	return !early && !kgc_heap_error(heap);
}

struct kgc_worker *kgc_crew_take_guest(struct kgc_crew *crew)
{
	unsigned int i;

	for (i = 0; i < crew->nr_guests; i++)
		/* Litmus: guest_worker. */
		if (!test_and_set_bit_lock(0, &crew->guests[i]->taken))
			return crew->guests[i];
	return NULL;
}

void kgc_crew_put_guest(struct kgc_worker *worker)
{
	/* Litmus: guest_worker. */
	clear_bit_unlock(0, &worker->taken);
}

bool kgc_crew_help(struct kgc_heap *heap, u64 ns)
{
	struct kgc_worker *worker = finds_work(heap) ? kgc_crew_take_guest(&heap->crew) : NULL;
	u64 start = ktime_get_ns();
	const struct kgc_job *job;
	bool worked = false;

	if (!worker)
		return false;
	job = join(&heap->crew);
	if (job) {
		while (may_go_on(heap) && ktime_get_ns() - start < ns && job->slice(worker))
			worked = true;
		part(worker, job);
	}
	kgc_crew_put_guest(worker);
	return worked;
}
