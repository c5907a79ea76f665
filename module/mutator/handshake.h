/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Handshakes: every thread, one at a time, leaves the old phase at a point where
 * it is in no barrier, and hands in its SATB buffer.
 *
 * A thread that is calling helpers traps and answers for itself. For any other
 * the driver answers; that thread stays armed, and adopts the phase when it next
 * calls a helper. Only the driver begins a handshake, and it waits for the end.
 */
#ifndef KGC_MUTATOR_HANDSHAKE_H
#define KGC_MUTATOR_HANDSHAKE_H

#include "base/workers.h"
#include "mutator/notices.h"
#include "mutator/satb.h"
#include "mutator/member.h"
#include "os/task.h"

enum kgc_question {
	KGC_ASK_ROOTS = 1 << 0,		/* note the roots of every thread and every range */
	KGC_ASK_TLAB = 1 << 1,		/* retire every TLAB */
	KGC_ASK_HOLD = 1 << 2,		/* for kgc_handshake_hold() */
};

/**
 * struct kgc_handshake - the newest round
 * @heap: The heap.
 * @threads: Who has to answer.
 * @satb: Takes their SATB buffers.
 * @notices: Takes their notices.
 * @members: Whose they are.
 * @workers: Are placed according to where the threads were seen.
 * @shorten_satb: Reads the SATB queue. Threads would otherwise wait for a round that is stuck.
 * @began_ns: When the round began, or 0 once it has ended.
 * @question: &enum kgc_question. Changes with &kgc_threads.sequence.
 * @unanswered: The threads that are still to answer.
 * @wait: For the driver.
 * @hold_wait: For threads that are being held.
 * @snapshot: The driver's scratch space.
 * @snapshots: That of the other worker threads, made when it is first needed.
 */
struct kgc_handshake {
	struct kgc_heap *heap;
	struct kgc_threads *threads;
	struct kgc_satb *satb;
	struct kgc_notices *notices;
	struct kgc_members *members;
	struct kgc_workers *workers;
	void (*shorten_satb)(struct kgc_handshake *handshake);
	u64 began_ns;
	unsigned int question;
	atomic_t unanswered;
	wait_queue_head_t wait;
	wait_queue_head_t hold_wait;
	struct kgc_snapshot snapshot;
	struct kgc_snapshot *snapshots[KGC_MAX_WORKERS];
};

void kgc_handshake_init(struct kgc_handshake *handshake, struct kgc_threads *threads,
			struct kgc_satb *satb, struct kgc_notices *notices,
			struct kgc_members *members, struct kgc_workers *workers,
			void (*shorten_satb)(struct kgc_handshake *handshake));
void kgc_handshake_destroy(struct kgc_handshake *handshake);
void kgc_handshake_wake(struct kgc_handshake *handshake);

/* Whether a round has lasted so long that other threads should not wait for its end. */
bool kgc_handshake_is_held_up(const struct kgc_handshake *handshake);

/* Hands @phase to the threads. Returns when all have answered, or with the heap's error. */
int kgc_handshake(struct kgc_handshake *handshake, const struct kgc_phase *phase,
		  unsigned int question);

/*
 * Retires every TLAB, and returns once no thread is in a barrier. Until the release, each
 * waits at its next helper. The release follows an error too.
 */
int kgc_handshake_hold(struct kgc_handshake *handshake);
void kgc_handshake_release(struct kgc_handshake *handshake);

/*
 * The calling thread takes its lock, and answers and adopts until it is up to
 * date. After an error it does not hold the lock.
 */
int kgc_thread_enter(struct kgc_handshake *handshake, struct kgc_thread *thread);

/* From here on the driver may answer for the thread. Precedes every long wait. */
static inline void kgc_thread_leave(struct kgc_thread *thread)
{
	mutex_unlock(&thread->lock);
}

#endif /* KGC_MUTATOR_HANDSHAKE_H */
