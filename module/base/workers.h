/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The workers, and the one job at a time that the driver runs on them.
 *
 * A job is done in slices of some tens of microseconds, so anyone may join it and leave
 * again soon: the worker threads, and threads of the owner that assist. A worker is known to
 * a job only by its number, under which the job keeps whatever state it needs. Between jobs
 * no worker is inside, and the driver has the collector's state to itself.
 */
#ifndef KGC_BASE_WORKERS_H
#define KGC_BASE_WORKERS_H

#include <linux/cpumask.h>

#include "base/heap.h"

/* The driver is worker 0, the other threads follow it, and assists come after all those. */
#define KGC_DRIVER		0
#define KGC_FIRST_ASSIST	KGC_MAX_WORKERS
#define KGC_MAX_ASSISTS		16
#define KGC_WORKER_NUMBERS	(KGC_FIRST_ASSIST + KGC_MAX_ASSISTS)

struct kgc_kthread;

/**
 * struct kgc_job - work that can be shared
 * @prepare: Optional. Makes the state of a worker thread, or returns false without memory.
 * @has_work: Whether a worker that joined now would find any. Does not sleep.
 * @slice: Does a bounded piece. Returns false if it found none.
 * @leave: Optional. Hands back whatever the worker has not finished.
 */
struct kgc_job {
	bool (*prepare)(struct kgc_job *job, unsigned int worker);
	bool (*has_work)(struct kgc_job *job);
	bool (*slice)(struct kgc_job *job, unsigned int worker);
	void (*leave)(struct kgc_job *job, unsigned int worker);
};

typedef bool (*kgc_step_fn)(void *arg, unsigned int worker);

/* The job behind loop.h. It is too short to risk waiting for an assist that has been preempted. */
struct kgc_loop {
	struct kgc_job job;
	kgc_step_fn prepare;
	kgc_step_fn step;
	void *arg;
	bool has_work;
};

/* Lets a layer above end a job early. It is asked between the driver's slices. */
struct kgc_yield {
	bool (*is_wanted)(void *arg);
	void *arg;
};

struct kgc_worker_thread {
	struct kgc_workers *workers;
	struct kgc_kthread *kthread;
};

/**
 * struct kgc_workers - all of them
 * @heap: Whose they are.
 * @between_slices: What else the driver has to see to during a job, given @arg.
 * @arg: For that.
 * @job: The one that may be joined, or NULL.
 * @hungry: Someone could take work that another worker keeps to itself.
 * @lock: Guards @job and @inside.
 * @inside: Workers in the job, other than the driver.
 * @wait: For changes of those and of the job's work.
 * @helping: How many threads the job should have now.
 * @wanted: How many it should have once it turns out to be long.
 * @nr_threads: How many have been started. They are, when first wanted.
 * @max_threads: The limit on those.
 * @nr_assists: How many threads of the owner may assist at once.
 * @assisting: A bit that locks the number of each.
 * @busy_cpus: Where the owner's threads were running at the last handshake.
 * @loop: See above.
 * @threads: By number.
 */
struct kgc_workers {
	struct kgc_heap *heap;
	void (*between_slices)(void *arg);
	void *arg;
	struct kgc_job *job;
	bool hungry;
	spinlock_t lock;	/* see above */
	unsigned int inside;
	wait_queue_head_t wait;
	unsigned int helping;
	unsigned int wanted;
	unsigned int nr_threads;
	unsigned int max_threads;
	unsigned int nr_assists;
	unsigned long assisting ____cacheline_aligned;
	struct cpumask busy_cpus;
	struct kgc_loop loop;
	struct kgc_worker_thread threads[KGC_MAX_WORKERS];
};

/* A @max_threads of 0 means the default. */
void kgc_workers_init(struct kgc_workers *workers, struct kgc_heap *heap, unsigned int max_threads,
		      void (*between_slices)(void *arg), void *arg);

/* Starts the driver's thread, which the others then come from. */
int kgc_workers_start(struct kgc_workers *workers, void (*drive)(void *arg), void *arg);

/* Both are for a heap that has ended. The first ends the driver's waits on the owner. */
void kgc_workers_interrupt(struct kgc_workers *workers);
void kgc_workers_join(struct kgc_workers *workers);

void kgc_workers_wake(struct kgc_workers *workers);

/* After a handshake: fits the threads to the CPUs and to the owner's @running threads. */
void kgc_workers_place(struct kgc_workers *workers, unsigned int running);

/*
 * The driver works on @job until nobody has any of it left, and returns true.
 * It returns false sooner if @yield, when given, says so, or if the heap has ended.
 */
bool kgc_workers_run(struct kgc_workers *workers, struct kgc_job *job,
		     const struct kgc_yield *yield);

/* The calling thread of the owner works for about @ns. Returns whether it found work. */
bool kgc_workers_assist(struct kgc_workers *workers, u64 ns);

/* The number after @worker, in a ring of all that are in use. */
static inline unsigned int kgc_workers_next(const struct kgc_workers *workers, unsigned int worker)
{
	if (worker < KGC_FIRST_ASSIST)
		return worker + 1 < READ_ONCE(workers->nr_threads) ? worker + 1 : KGC_FIRST_ASSIST;
	return worker + 1 < KGC_FIRST_ASSIST + workers->nr_assists ? worker + 1 : KGC_DRIVER;
}

/* Tells the others that the job has work for them. */
void kgc_workers_offer(struct kgc_workers *workers);

/* Returns the number of a worker for the calling thread to use, or -EBUSY. */
int kgc_workers_begin_assist(struct kgc_workers *workers);
void kgc_workers_end_assist(struct kgc_workers *workers, unsigned int worker);

static inline bool kgc_workers_are_hungry(const struct kgc_workers *workers)
{
	return READ_ONCE(workers->hungry);
}

#endif /* KGC_BASE_WORKERS_H */
