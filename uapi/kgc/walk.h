/* SPDX-License-Identifier: MIT */
/*
 * Visiting the live objects of the calling process.
 */
#ifndef KGC_WALK_H
#define KGC_WALK_H

#include "roots.h"

/* One read fills this much of the caller's stack, which even a coroutine can spare. */
#define KGC__WALK_BATCH		256

/* A page of the list that a walk makes. Its first slot leads to the next, and a null ends it. */
KGC__DEFINE(kgc__walk_type, "kgc walk", 0, 8, { 0, 1, KGC_SLOT_REF });

#define KGC__WALK_PAGE		1024

/* A walk that the cycle has dropped is made again, since that cycle has also made room. */
#define KGC__WALK_ATTEMPTS	3

struct kgc__walk {
	struct kgc__cell *page;
	size_t used;
	int hidden[3];		/* the numbers of the header's own types */
};

static inline bool kgc__walk_hides(const struct kgc__walk *walk, uint64_t object)
{
	int type = (int)(KGC__READ(kgc__cell_at(object - KGC_HEADER_BYTES)->word) >>
			 KGC_HEADER_TYPE_SHIFT & KGC_HEADER_TYPE_MASK);

	return type == walk->hidden[0] || type == walk->hidden[1] || type == walk->hidden[2];
}

/* The stores are never checked, since a check would wait for the cycle that waits for them. */
static inline int kgc__walk_add(struct kgc__walk *walk, uint64_t object)
{
	if (walk->used == KGC__WALK_PAGE) {
		void *next = kgc_new_flex(&kgc__walk_type, KGC__WALK_PAGE);

		if (!next)
			return -errno;
		kgc__store_slow(walk->page, kgc__address(next), KGC_SLOT_REF);
		walk->page = (struct kgc__cell *)next;
		walk->used = 1;
	}
	kgc__store_slow(walk->page + walk->used++, object, KGC_SLOT_REF);
	return 0;
}

/* The batch is on the stack, so its objects stay where they are until they are in the list. */
KGC__SLOW int kgc__walk_gather(struct kgc__walk *walk, uint32_t type)
{
	struct kgc_ioc_snapshot arg = KGC__ZERO;
	uint64_t batch[KGC__WALK_BATCH];
	bool ended = false;
	size_t i;
	int err;

	arg.flags = KGC_SNAPSHOT_WALK;
	arg.type = type;
	err = kgc__call(KGC_IOC_SNAPSHOT_BEGIN, &arg, sizeof(arg));
	if (err)
		return err;
	arg.flags = 0;
	arg.words = kgc__address(batch);
	while (!err && !ended) {
		arg.count = KGC__WALK_BATCH;
		err = kgc__call(KGC_IOC_SNAPSHOT_READ, &arg, sizeof(arg));
		for (i = 0; !err && i < arg.count; i++) {
			ended = !batch[i];
			if (!ended && !kgc__walk_hides(walk, batch[i]))
				err = kgc__walk_add(walk, batch[i]);
		}
	}
	if (err)
		kgc__call(KGC_IOC_SNAPSHOT_CANCEL, &arg, sizeof(arg));
	memset(batch, 0, sizeof(batch));
	kgc_keep_alive(batch);
	return err;
}

/* Returns 0 or a negative errno. */
KGC__SLOW int kgc__walk_list(const struct kgc_type *type, struct kgc__cell **first)
{
	struct kgc__walk walk = { NULL, 1, { kgc__number(&kgc__walk_type),
					     kgc__number(&kgc__roots_type), 0 } };
	int number = type ? kgc__number(type) : 0;

	*first = NULL;
	if (number < 0 || walk.hidden[0] < 0 || walk.hidden[1] < 0)
		return number < 0 ? number : walk.hidden[0] < 0 ? walk.hidden[0] : walk.hidden[1];
	/* A heap that has a type with tagged slots can no longer be given a tagging. */
	if (kgc__self->tagging.low_tags)
		walk.hidden[2] = kgc__number(&kgc__value_roots_type);
	walk.page = (struct kgc__cell *)kgc_new_flex(&kgc__walk_type, KGC__WALK_PAGE);
	*first = walk.page;
	return walk.page ? kgc__walk_gather(&walk, (uint32_t)number) : -errno;
}

static inline bool kgc__walk_was_dropped(int err)
{
	return err == -ENOBUFS || err == -ETIMEDOUT || err == -ESTALE;
}

/**
 * kgc_walk() - visit the live objects
 * @type: The only type to visit, or NULL for all.
 * @visit: Called with each object and @arg. Anything but 0 ends the walk.
 * @arg: For @visit.
 *
 * It runs a full cycle, and lists what that finds alive, which takes 8 bytes of the heap for
 * each object. Only then does it call @visit, in the calling thread and in no particular order.
 * So @visit may do anything: keep the object, allocate, collect, block, walk again, or leave by
 * longjmp() or an exception.
 *
 * Each object that lives throughout the call is visited once, and none that was unreachable
 * before it or that @visit allocates. Other threads run on, so one of theirs may still be as
 * it was allocated, all zeroes.
 *
 * Return: 0, what @visit returned, or a negative errno before any visit: -ENOMEM without room for
 * the list, or -ENOBUFS or -ETIMEDOUT if this thread fell behind the cycle again and again.
 */
static inline int kgc_walk(const struct kgc_type *type, int (*visit)(void *object, void *arg),
			   void *arg)
{
	struct kgc__cell *page = NULL;
	int result = -ETIMEDOUT;
	int saved = errno;
	size_t i;

	for (i = 0; i < KGC__WALK_ATTEMPTS && kgc__walk_was_dropped(result); i++)
		result = kgc__walk_list(type, &page);
	errno = saved;
	for (; page && !result; page = (struct kgc__cell *)kgc__load(page)) {
		for (i = 1; i < KGC__WALK_PAGE && !result; i++) {
			void *object = kgc__load(page + i);

			if (!object)
				break;
			/* Or one stale word on a stack could keep alive all that was visited. */
			kgc__store(page + i, 0, KGC_SLOT_REF);
			result = visit(object, arg);
		}
	}
	return result;
}

#endif /* KGC_WALK_H */
