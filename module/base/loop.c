// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/loop.h"

struct region_loop {
	struct kgc_space *space;
	atomic_long_t next;
	unsigned int per_step;
	void (*fn)(void *arg, struct kgc_region *region);
	void *arg;
};

static struct kgc_loop *loop_of(struct kgc_job *job)
{
	return container_of(job, struct kgc_loop, job);
}

static bool loop_prepare(struct kgc_job *job, unsigned int worker)
{
	return !loop_of(job)->prepare || loop_of(job)->prepare(loop_of(job)->arg, worker);
}

static bool loop_has_work(struct kgc_job *job)
{
	return READ_ONCE(loop_of(job)->has_work);
}

static bool loop_slice(struct kgc_job *job, unsigned int worker)
{
	struct kgc_loop *loop = loop_of(job);

	if (loop->step(loop->arg, worker))
		return true;
	WRITE_ONCE(loop->has_work, false);
	return false;
}

void kgc_loop_until_done(struct kgc_workers *workers, kgc_step_fn prepare, kgc_step_fn step,
			 void *arg)
{
	struct kgc_loop *loop = &workers->loop;

	/* A worker may still be looking at the job of the last loop. */
	if (!loop->job.slice)
		loop->job = (struct kgc_job){ loop_prepare, loop_has_work, loop_slice };
	loop->prepare = prepare;
	loop->step = step;
	loop->arg = arg;
	WRITE_ONCE(loop->has_work, true);
	kgc_workers_run(workers, &loop->job, NULL);
}

static bool step_over_regions(void *arg, unsigned int worker)
{
	struct region_loop *loop = arg;
	unsigned long end = atomic_long_add_return(loop->per_step, &loop->next);
	unsigned long index = end - loop->per_step;
	struct kgc_region *region;

	if (index >= READ_ONCE(loop->space->nr_regions))
		return false;
	while ((region = kgc_space_next_below(loop->space, &index, end)))
		loop->fn(loop->arg, region);
	return true;
}

void kgc_loop_over_regions(struct kgc_workers *workers, unsigned int per_step,
			   void (*fn)(void *arg, struct kgc_region *region), void *arg)
{
	struct region_loop loop = {
		.space = &workers->heap->space,
		.per_step = per_step,
		.fn = fn,
		.arg = arg,
	};

	kgc_loop_until_done(workers, NULL, step_over_regions, &loop);
}
