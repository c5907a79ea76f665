// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ktime.h>

#include "control/snapshots.h"
#include "mark/survey.h"

/* A reader that takes nothing for this long has stopped or died, and keeps the others out. */
#define PATIENCE_NS		(5 * NSEC_PER_SEC)

/* While the program is waiting too, a reader gets a few turns of the scheduler. */
#define PRESSED_PATIENCE_NS	(100 * NSEC_PER_MSEC)

/* So that it cannot trickle, all such waits may add only this multiple of the cycle's own time. */
#define PRESSED_PER_WORK	2

static int is_too_slow(struct kgc_pen *pen, u64 waited_ns, u64 new_ns)
{
	struct kgc_snapshots *snapshots = container_of(pen, struct kgc_snapshots, pen);
	u64 worked_ns;

	kgc_pool_tend(snapshots->allocator->pool);
	snapshots->waited_ns += new_ns;
	if (waited_ns == new_ns)
		snapshots->pressed_now_ns = 0;
	if (kgc_pacer_is_pressed(snapshots->allocator->pacer)) {
		snapshots->pressed_ns += new_ns;
		snapshots->pressed_now_ns += new_ns;
	}
	worked_ns = ktime_get_ns() - snapshots->began_ns - snapshots->waited_ns;
	if (snapshots->pressed_now_ns > PRESSED_PATIENCE_NS ||
	    snapshots->pressed_ns > PRESSED_PATIENCE_NS + PRESSED_PER_WORK * worked_ns)
		return -ENOBUFS;
	return waited_ns > PATIENCE_NS ? -ETIMEDOUT : 0;
}

void kgc_snapshots_init(struct kgc_snapshots *snapshots, struct kgc_allocator *allocator,
			struct kgc_marking *marking, struct kgc_queues *queues)
{
	snapshots->allocator = allocator;
	snapshots->marking = marking;
	snapshots->queues = queues;
	kgc_stream_init(&snapshots->stream, allocator->pacer->heap);
	snapshots->pen.stream = &snapshots->stream;
	snapshots->pen.is_too_slow = is_too_slow;
	kgc_holders_init(&snapshots->holders, allocator->handshake->threads);
}

static int begin(struct kgc_snapshots *snapshots, struct kgc_ioc_snapshot *arg)
{
	int err;

	if (arg->type && (!(arg->flags & KGC_SNAPSHOT_WALK) ||
			  !kgc_types_get(&snapshots->stream.heap->types, arg->type)))
		return -EINVAL;
	err = kgc_stream_open(&snapshots->stream, arg);
	if (!err)
		kgc_request(snapshots->allocator->pacer->requests, KGC_REQUEST_FULL,
			    KGC_CAUSE_SNAPSHOT);
	return err;
}

struct reader {
	struct kgc_handshake *handshake;
	struct kgc_thread *thread;
};

/*
 * A walk has put pointers on the thread's stack, so no roots that were saved for it may serve
 * any longer. The cycle takes roots again only when it knows of this read, or has refused it.
 */
static int drop_saved_roots(void *data)
{
	struct reader *reader = data;
	int err;

	if (!reader->thread)
		return 0;
	err = kgc_thread_enter(reader->handshake, reader->thread);
	if (!err)
		kgc_thread_leave(reader->thread);
	return err;
}

int kgc_snapshots_serve(struct kgc_snapshots *snapshots, unsigned int cmd,
			struct kgc_ioc_snapshot *arg, struct kgc_thread *thread)
{
	struct reader reader = { snapshots->allocator->handshake, thread };
	int err;

	if (cmd == KGC_IOC_SNAPSHOT_CANCEL)
		return kgc_stream_cancel(&snapshots->stream, arg->ticket);
	if (cmd == KGC_IOC_SNAPSHOT_READ && !arg->count)
		return -EINVAL;
	if (thread)
		WRITE_ONCE(thread->waiting, true);
	err = cmd == KGC_IOC_SNAPSHOT_BEGIN ? begin(snapshots, arg) :
	      kgc_stream_read(&snapshots->stream, arg, drop_saved_roots, &reader);
	if (thread)
		WRITE_ONCE(thread->waiting, false);
	return err;
}

bool kgc_snapshots_take(struct kgc_snapshots *snapshots)
{
	if (!kgc_pen_take(&snapshots->pen))
		return false;
	snapshots->began_ns = ktime_get_ns();
	snapshots->waited_ns = 0;
	snapshots->pressed_ns = 0;
	snapshots->marking->holders = snapshots->pen.ring->walk ? NULL : &snapshots->holders;
	WRITE_ONCE(snapshots->allocator->pacer->surveying, true);
	return true;
}

void kgc_snapshots_survey(struct kgc_snapshots *snapshots)
{
	struct kgc_allocator *allocator = snapshots->allocator;
	struct kgc_pen *pen = &snapshots->pen;

	if (pen->ring->walk) {
		kgc_survey_addresses(allocator->pool, pen, pen->ring->type);
	} else {
		kgc_holders_write(&snapshots->holders, snapshots->queues,
				  allocator->handshake->members->roots, pen);
		kgc_survey_objects(allocator->pool, pen);
	}
	kgc_pen_end(pen);
}

void kgc_snapshots_finish(struct kgc_snapshots *snapshots)
{
	WRITE_ONCE(snapshots->allocator->pacer->surveying, false);
	snapshots->marking->holders = NULL;
	kgc_holders_forget(&snapshots->holders);
	kgc_pen_release(&snapshots->pen);
}
