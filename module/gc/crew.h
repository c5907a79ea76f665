/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The workers, and the one job at a time that the director runs on them.
 *
 * A job is done in slices of some tens of microseconds, so anyone may join it and
 * leave again soon: the runners, and threads of the owner as guests. Between jobs
 * no worker is inside, and the director has the collector's state to itself.
 */
#ifndef KGC_GC_CREW_H
#define KGC_GC_CREW_H

#include <linux/wait.h>

#include "gc/copy.h"
#include "gc/mark.h"

#define KGC_MAX_GUESTS		16

struct kgc_runner;

/**
 * struct kgc_worker - the private state of whoever works on a job
 * @heap: The heap.
 * @runner: The kernel thread, or NULL for a guest's. Worker 0 is the director.
 * @index: Its place among the workers.
 * @taken: For a guest's: bit 0 locks it.
 * @copier: For relocation.
 * @marker: For marking.
 */
struct kgc_worker {
	struct kgc_heap *heap;
	struct kgc_runner *runner;
	unsigned int index;
	unsigned long taken;
	struct kgc_copier copier;
	struct kgc_marker marker;
};

/**
 * struct kgc_job - work that can be shared
 * @has_work: Whether a worker that joined now would find any. Does not sleep.
 * @slice: Does a bounded piece. Returns false if it found none.
 * @leave: Hands back whatever the worker has not finished.
 */
struct kgc_job {
	bool (*has_work)(struct kgc_heap *heap);
	bool (*slice)(struct kgc_worker *worker);
	void (*leave)(struct kgc_worker *worker);
};

/**
 * struct kgc_crew - all workers
 * @job: The one that may be joined, or NULL.
 * @hungry: Someone could take work that another worker keeps to itself.
 * @lock: Guards @job and @inside.
 * @inside: Workers in the job, other than the director.
 * @wait: For changes of those and of the job's work.
 * @helping: How many runners the job should have now.
 * @wanted: How many it should have once it turns out to be long.
 * @nr_runners: How many have been started. They are, when first wanted.
 * @max_runners: The limit on those.
 * @nr_guests: The length of @guests.
 * @workers: Of the runners.
 * @guests: For threads of the owner.
 */
struct kgc_crew {
	const struct kgc_job *job;
	bool hungry;
	spinlock_t lock;	/* see above */
	unsigned int inside;
	wait_queue_head_t wait;
	unsigned int helping;
	unsigned int wanted;
	unsigned int nr_runners;
	unsigned int max_runners;
	unsigned int nr_guests;
	struct kgc_worker *workers[KGC_MAX_WORKERS];
	struct kgc_worker *guests[KGC_MAX_GUESTS];
};

void kgc_crew_init(struct kgc_crew *crew);

/* Makes the director's worker and those for guests. 0 runners means the default. */
int kgc_crew_hire(struct kgc_heap *heap, unsigned int max_runners);

/* After the heap has ended and the director has returned. */
void kgc_crew_dismiss(struct kgc_heap *heap);

void kgc_crew_wake(struct kgc_heap *heap);

/* After a handshake: fits the runners to the CPUs that the owner's threads leave. */
void kgc_crew_steer(struct kgc_heap *heap);

/*
 * The director works on @job until nobody has any of it left, and returns true.
 * It returns false sooner if @yield, when given, says so, or if the heap has ended.
 */
bool kgc_crew_run(struct kgc_heap *heap, const struct kgc_job *job,
		  bool (*yield)(struct kgc_heap *heap));

/* The calling thread works for about @ns as a guest. Returns whether it found work. */
bool kgc_crew_help(struct kgc_heap *heap, u64 ns);

/* Tells the others that the job has work for them. */
void kgc_crew_offer(struct kgc_heap *heap);

/* Returns NULL if all are taken. */
struct kgc_worker *kgc_crew_take_guest(struct kgc_crew *crew);
void kgc_crew_put_guest(struct kgc_worker *worker);

static inline bool kgc_crew_is_hungry(const struct kgc_crew *crew)
{
	return READ_ONCE(crew->hungry);
}

#endif /* KGC_GC_CREW_H */
