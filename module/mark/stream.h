/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The bounded buffer between a survey and its reader. A heap has one open ring at a time. The
 * driver alone writes to it, and never waits for anything that a reader holds: whoever gives up
 * closes the ring, and the last of its users frees it.
 */
#ifndef KGC_MARK_STREAM_H
#define KGC_MARK_STREAM_H

#include <linux/uaccess.h>

#include "base/heap.h"

/**
 * struct kgc_ring - the buffer of one snapshot. The stream's lock guards what changes.
 * @ticket: Its name.
 * @walk: See %KGC_SNAPSHOT_WALK.
 * @type: See &struct kgc_ioc_snapshot.
 * @users: The stream while the ring is open, the driver and the reader.
 * @taken: A cycle has begun for it.
 * @reading: A reader is copying from @tail on.
 * @complete: The last word has been written.
 * @head: How many words have been written.
 * @tail: How many have been read.
 * @words: The buffer.
 */
struct kgc_ring {
	u64 ticket;
	bool walk;
	u32 type;
	unsigned int users;
	bool taken;
	bool reading;
	bool complete;
	u64 head;
	u64 tail;
	u64 *words;
};

/**
 * struct kgc_stream - a heap's snapshots
 * @heap: The heap.
 * @lock: Guards the rest, and the rings.
 * @ring: The one that is open, or NULL.
 * @tickets: How many have been opened.
 * @failed_ticket: The latest to be closed before its end.
 * @failure: Why it was.
 * @wait: For any change.
 */
struct kgc_stream {
	struct kgc_heap *heap;
	spinlock_t lock;	/* see above */
	struct kgc_ring *ring;
	u64 tickets;
	u64 failed_ticket;
	int failure;
	wait_queue_head_t wait;
};

/**
 * struct kgc_pen - the driver's end of a ring
 * @stream: The stream.
 * @ring: The ring, or NULL between snapshots.
 * @is_too_slow: Is asked again and again while the reader is behind, with how long that has
 *	lasted and how much of it is new. Returns 0, or an error with which to drop the snapshot.
 * @start: The first word that the reader has not been given.
 * @at: Where the next word goes.
 * @end: How far there is room.
 * @stopped: The ring has been closed, so further words go nowhere.
 */
struct kgc_pen {
	struct kgc_stream *stream;
	struct kgc_ring *ring;
	int (*is_too_slow)(struct kgc_pen *pen, u64 waited_ns, u64 new_ns);
	u64 *start;
	u64 *at;
	u64 *end;
	bool stopped;
};

void kgc_stream_init(struct kgc_stream *stream, struct kgc_heap *heap);
void kgc_stream_destroy(struct kgc_stream *stream);
void kgc_stream_wake(struct kgc_stream *stream);

/* Waits until no ring is open, and opens one. Sets @arg->ticket. */
int kgc_stream_open(struct kgc_stream *stream, struct kgc_ioc_snapshot *arg);
int kgc_stream_cancel(struct kgc_stream *stream, u64 ticket);

/*
 * Waits for words, and copies them out. Before the driver can learn that they have been read,
 * it calls @copied with @data, which returns 0 or an error. Sets @arg->count.
 */
int kgc_stream_read(struct kgc_stream *stream, struct kgc_ioc_snapshot *arg,
		    int (*copied)(void *data), void *data);

/* The rest is for the driver. Returns whether a ring was waiting for a cycle. */
bool kgc_pen_take(struct kgc_pen *pen);

/* Writes the last word, and waits until the reader has that or the snapshot is dropped. */
void kgc_pen_end(struct kgc_pen *pen);

/* Drops the snapshot, unless it is over already. */
void kgc_pen_fail(struct kgc_pen *pen, int err);

/* Follows kgc_pen_take() in any case. */
void kgc_pen_release(struct kgc_pen *pen);

/* Gives the reader what has been written, and waits for room. Returns false if it has stopped. */
bool kgc_pen_advance(struct kgc_pen *pen);

static inline void kgc_pen_put(struct kgc_pen *pen, u64 word)
{
	if (likely(pen->at != pen->end) || kgc_pen_advance(pen))
		*pen->at++ = word;
}

/* @object is an offset. */
static inline void kgc_pen_record(struct kgc_pen *pen, enum kgc_record_kind kind,
				  unsigned long object, u64 value)
{
	if (unlikely(value >> (64 - KGC_RECORD_VALUE_SHIFT))) {
		kgc_pen_put(pen, KGC_RECORD_WIDE | value << KGC_RECORD_PLACE_SHIFT);
		value = 0;
	}
	kgc_pen_put(pen, kind | object / KGC_WORD_BYTES << KGC_RECORD_PLACE_SHIFT |
		    value << KGC_RECORD_VALUE_SHIFT);
}

#endif /* KGC_MARK_STREAM_H */
