/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Snapshots: the readers' requests, the cycle that serves each with a survey, and how long that
 * cycle waits for a reader. A slow reader loses its snapshot before it costs the program much.
 */
#ifndef KGC_CONTROL_SNAPSHOTS_H
#define KGC_CONTROL_SNAPSHOTS_H

#include "control/allocate.h"
#include "mark/holders.h"

/**
 * struct kgc_snapshots - a heap's snapshots. What follows @stream is for the driver alone.
 * @allocator: Leads to the pacer, the pool and the handshake.
 * @marking: Whose marks are surveyed.
 * @queues: The finalization queues.
 * @stream: To the readers.
 * @pen: The driver's end of that.
 * @holders: Who holds the roots of the present cycle.
 * @began_ns: When that cycle began.
 * @waited_ns: How long it has waited for its reader.
 * @pressed_ns: The part of that during which the program needed it to go on.
 * @pressed_now_ns: The part of that within the present wait.
 */
struct kgc_snapshots {
	struct kgc_allocator *allocator;
	struct kgc_marking *marking;
	struct kgc_queues *queues;
	struct kgc_stream stream;
	struct kgc_pen pen;
	struct kgc_holders holders;
	u64 began_ns;
	u64 waited_ns;
	u64 pressed_ns;
	u64 pressed_now_ns;
};

void kgc_snapshots_init(struct kgc_snapshots *snapshots, struct kgc_allocator *allocator,
			struct kgc_marking *marking, struct kgc_queues *queues);

/* For the three ioctls. @thread is the caller, who does not hold its lock, or NULL. */
int kgc_snapshots_serve(struct kgc_snapshots *snapshots, unsigned int cmd,
			struct kgc_ioc_snapshot *arg, struct kgc_thread *thread);

/*
 * The rest is for the driver. This comes before a cycle that marks everything from scratch, and
 * returns whether a reader is waiting for one. If so, kgc_snapshots_finish() follows the cycle.
 */
bool kgc_snapshots_take(struct kgc_snapshots *snapshots);
void kgc_snapshots_finish(struct kgc_snapshots *snapshots);

/* When that cycle has marked, and the threads have stopped logging. */
void kgc_snapshots_survey(struct kgc_snapshots *snapshots);

static inline bool kgc_snapshots_are_taking(const struct kgc_snapshots *snapshots)
{
	return snapshots->pen.ring;
}

#endif /* KGC_CONTROL_SNAPSHOTS_H */
