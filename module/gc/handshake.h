/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Handshakes: every thread, one at a time, leaves the old phase at a point where
 * it is in no barrier, and hands in its log.
 *
 * A thread that is calling helpers traps and answers for itself. For any other
 * the director answers; that thread stays armed, and adopts the phase when it next
 * calls a helper. Only the director begins a handshake, and it waits for the end.
 */
#ifndef KGC_GC_HANDSHAKE_H
#define KGC_GC_HANDSHAKE_H

#include <linux/atomic.h>
#include <linux/cpumask.h>
#include <linux/wait.h>

#include "gc/thread.h"
#include "os/task.h"

enum kgc_question {
	KGC_ASK_ROOTS = 1 << 0,		/* add the thread's stacks to the roots */
	KGC_ASK_BUFFER = 1 << 1,	/* retire its allocation buffer */
};

/**
 * struct kgc_handshake - the newest round
 * @sequence: Its number, from 1. Changes under the thread list's lock.
 * @question: &enum kgc_question. Changes with @sequence.
 * @unanswered: The threads that are still to answer.
 * @wait: For the director.
 * @running: How many threads have called a helper lately, and are not waiting for a cycle.
 * @busy_cpus: Where they were.
 * @snapshot: The director's scratch space.
 */
struct kgc_handshake {
	u64 sequence;
	unsigned int question;
	atomic_t unanswered;
	wait_queue_head_t wait;
	unsigned int running;
	struct cpumask busy_cpus;
	struct kgc_snapshot snapshot;
};

void kgc_handshake_init(struct kgc_handshake *handshake);
void kgc_handshake_wake(struct kgc_heap *heap);

/* Returns when all threads have answered, or with the heap's error. */
int kgc_handshake(struct kgc_heap *heap, const struct kgc_phase *phase, unsigned int question);

/*
 * The calling thread takes its lock, and answers and adopts until it is up to
 * date. After an error it does not hold the lock.
 */
int kgc_thread_enter(struct kgc_heap *heap, struct kgc_thread *thread);

/* From here on the director may answer for the thread. Precedes every long wait. */
static inline void kgc_thread_leave(struct kgc_thread *thread)
{
	mutex_unlock(&thread->lock);
}

#endif /* KGC_GC_HANDSHAKE_H */
