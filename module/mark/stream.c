// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/ktime.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "mark/stream.h"

/* The driver fills this in a few milliseconds, which covers a reader's wait for a CPU. */
#define RING_WORDS	(SZ_4M / sizeof(u64))

/* The two sides wake each other only after this much, so that waking costs next to nothing. */
#define SEGMENT_WORDS	(SZ_256K / sizeof(u64))

/* While the driver waits, this is how soon it notices that the program needs it. */
#define POLL_NS		NSEC_PER_MSEC

void kgc_stream_init(struct kgc_stream *stream, struct kgc_heap *heap)
{
	stream->heap = heap;
	spin_lock_init(&stream->lock);
	init_waitqueue_head(&stream->wait);
}

void kgc_stream_wake(struct kgc_stream *stream)
{
	wake_up_all(&stream->wait);
}

static void free_ring(struct kgc_ring *ring)
{
	if (ring)
		kvfree(ring->words);
	kfree(ring);
}

void kgc_stream_destroy(struct kgc_stream *stream)
{
	free_ring(stream->ring);
}

static void put_ring(struct kgc_stream *stream, struct kgc_ring *ring)
{
	bool last;

	spin_lock(&stream->lock);
	last = !--ring->users;
	spin_unlock(&stream->lock);
	if (last)
		free_ring(ring);
}

/* The caller is a user of @ring, and wakes the stream afterwards. */
static void close_locked(struct kgc_stream *stream, struct kgc_ring *ring, int err)
{
	lockdep_assert_held(&stream->lock);
	if (stream->ring != ring)
		return;
	WRITE_ONCE(stream->ring, NULL);
	ring->users--;
	if (err) {
		stream->failed_ticket = ring->ticket;
		stream->failure = err;
	}
}

static void close_ring(struct kgc_stream *stream, struct kgc_ring *ring, int err)
{
	spin_lock(&stream->lock);
	close_locked(stream, ring, err);
	spin_unlock(&stream->lock);
	kgc_stream_wake(stream);
}

/* Returns the ticket, or 0 if another ring is open. */
static u64 try_to_open(struct kgc_stream *stream, struct kgc_ring *ring)
{
	u64 ticket = 0;

	spin_lock(&stream->lock);
	if (!stream->ring) {
		ticket = ++stream->tickets;
		ring->ticket = ticket;
		WRITE_ONCE(stream->ring, ring);
	}
	spin_unlock(&stream->lock);
	return ticket;
}

int kgc_stream_open(struct kgc_stream *stream, struct kgc_ioc_snapshot *arg)
{
	struct kgc_heap *heap = stream->heap;

	for (;;) {
		struct kgc_ring *ring;

		if (wait_event_interruptible(stream->wait,
					     !READ_ONCE(stream->ring) || kgc_heap_error(heap)))
			return -ERESTARTNOINTR;
		if (kgc_heap_error(heap))
			return kgc_heap_error(heap);
		ring = kzalloc(sizeof(*ring), GFP_KERNEL_ACCOUNT);
		if (ring)
			ring->words = kvmalloc_array(RING_WORDS, sizeof(u64), KGC_GFP_QUIET);
		if (!ring || !ring->words) {
			free_ring(ring);
			return -ENOMEM;
		}
		ring->walk = arg->flags & KGC_SNAPSHOT_WALK;
		ring->type = arg->type;
		ring->users = 1;
		arg->ticket = try_to_open(stream, ring);
		if (arg->ticket)
			return 0;
		free_ring(ring);
	}
}

static int why_closed(const struct kgc_stream *stream, u64 ticket)
{
	lockdep_assert_held(&stream->lock);
	return ticket && ticket == stream->failed_ticket ? stream->failure : -ESTALE;
}

/* Makes the caller a user of the open ring, if that has @ticket, and its reader if it @reads. */
static struct kgc_ring *get_ring(struct kgc_stream *stream, u64 ticket, bool reads)
{
	struct kgc_ring *ring;

	spin_lock(&stream->lock);
	ring = stream->ring;
	if (!ring || ring->ticket != ticket) {
		ring = ERR_PTR(why_closed(stream, ticket));
	} else if (reads && ring->reading) {
		ring = ERR_PTR(-EBUSY);
	} else {
		ring->users++;
		ring->reading |= reads;
	}
	spin_unlock(&stream->lock);
	return ring;
}

int kgc_stream_cancel(struct kgc_stream *stream, u64 ticket)
{
	struct kgc_ring *ring = get_ring(stream, ticket, false);

	if (IS_ERR(ring))
		return PTR_ERR(ring);
	close_ring(stream, ring, -ESTALE);
	put_ring(stream, ring);
	return 0;
}

/* How many words the reader has yet to take, or an error if the ring has been closed. */
static long unread(struct kgc_stream *stream, const struct kgc_ring *ring)
{
	long count;

	spin_lock(&stream->lock);
	count = stream->ring == ring ? ring->head - ring->tail : why_closed(stream, ring->ticket);
	spin_unlock(&stream->lock);
	return kgc_heap_error(stream->heap) ?: count;
}

/* Returns how many words it has copied, or an error. Only the reader changes the tail. */
static long copy_out(struct kgc_stream *stream, struct kgc_ring *ring,
		     const struct kgc_ioc_snapshot *arg)
{
	size_t first = ring->tail % RING_WORDS;
	long count;

	if (wait_event_interruptible(stream->wait, unread(stream, ring)))
		return -ERESTARTNOINTR;
	count = unread(stream, ring);
	if (count < 0)
		return count;
	/* The driver gets its room back a segment at a time. */
	count = min3((u64)count, (u64)arg->count, (u64)(SEGMENT_WORDS - first % SEGMENT_WORDS));
	return copy_to_user(u64_to_user_ptr(arg->words), ring->words + first, count * sizeof(u64)) ?
	       -EFAULT : count;
}

int kgc_stream_read(struct kgc_stream *stream, struct kgc_ioc_snapshot *arg,
		    int (*copied)(void *data), void *data)
{
	struct kgc_ring *ring = get_ring(stream, arg->ticket, true);
	bool wake = false;
	long count;
	int err;

	if (IS_ERR(ring))
		return PTR_ERR(ring);
	count = copy_out(stream, ring, arg);
	err = count < 0 ? count : copied(data);

	spin_lock(&stream->lock);
	ring->reading = false;
	/* If the cycle has gone on meanwhile, the addresses of a walk may be stale. */
	if (!err && stream->ring != ring)
		err = why_closed(stream, ring->ticket);
	if (!err) {
		ring->tail += count;
		arg->count = count;
		if (ring->complete && ring->tail == ring->head)
			close_locked(stream, ring, 0);
		wake = !stream->ring || IS_ALIGNED(ring->tail, SEGMENT_WORDS);
	}
	spin_unlock(&stream->lock);
	if (wake)
		kgc_stream_wake(stream);
	put_ring(stream, ring);
	return err;
}

bool kgc_pen_take(struct kgc_pen *pen)
{
	struct kgc_stream *stream = pen->stream;

	spin_lock(&stream->lock);
	if (stream->ring && !stream->ring->taken) {
		pen->ring = stream->ring;
		pen->ring->taken = true;
		pen->ring->users++;
	}
	spin_unlock(&stream->lock);
	pen->start = NULL;
	pen->at = NULL;
	pen->end = NULL;
	pen->stopped = false;
	return pen->ring;
}

void kgc_pen_fail(struct kgc_pen *pen, int err)
{
	close_ring(pen->stream, pen->ring, err);
	pen->stopped = true;
	pen->end = pen->at;
}

void kgc_pen_release(struct kgc_pen *pen)
{
	/* The ring is still open only if the heap ended before its survey. */
	kgc_pen_fail(pen, -ENODEV);
	put_ring(pen->stream, pen->ring);
	pen->ring = NULL;
}

static void publish(struct kgc_pen *pen, bool complete)
{
	spin_lock(&pen->stream->lock);
	pen->ring->head += pen->at - pen->start;
	pen->ring->complete = complete;
	spin_unlock(&pen->stream->lock);
	kgc_stream_wake(pen->stream);
}

/* Waits until at most @most words are unread. Returns false if the ring is closed instead. */
static bool await_reader(struct kgc_pen *pen, long most)
{
	struct kgc_stream *stream = pen->stream;
	u64 start = ktime_get_ns(), asked = start;
	long count;

	while ((count = unread(stream, pen->ring)) > most) {
		u64 now = ktime_get_ns();

		count = pen->is_too_slow(pen, now - start, now - asked);
		if (count)
			break;
		asked = now;
		wait_event_interruptible_hrtimeout(stream->wait, unread(stream, pen->ring) <= most,
						   ns_to_ktime(POLL_NS));
	}
	if (count < 0)
		kgc_pen_fail(pen, count);
	return count >= 0;
}

bool kgc_pen_advance(struct kgc_pen *pen)
{
	if (pen->stopped)
		return false;
	publish(pen, false);
	if (!await_reader(pen, RING_WORDS - SEGMENT_WORDS))
		return false;
	pen->start = pen->ring->words + pen->ring->head % RING_WORDS;
	pen->at = pen->start;
	pen->end = pen->start + SEGMENT_WORDS;
	return true;
}

void kgc_pen_end(struct kgc_pen *pen)
{
	kgc_pen_put(pen, KGC_RECORD_END);
	if (pen->stopped)
		return;
	publish(pen, true);
	await_reader(pen, 0);
}
