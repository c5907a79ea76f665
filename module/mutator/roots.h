/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The roots: words from stacks and registers, and the pins.
 *
 * An answer to a handshake only notes the words that point into the heap. The driver finds
 * their objects afterwards, when every TLAB has been retired and can be walked. A word counts
 * for the object that holds the byte before it, which covers its start, its inside and one
 * past its end. conservative.h has the addresses that are recovered from two words.
 */
#ifndef KGC_MUTATOR_ROOTS_H
#define KGC_MUTATOR_ROOTS_H

#include "mutator/pins.h"

/*
 * A noted root is the heap offset of the byte before the address, with these on top. A word
 * as it stands has none of them. A sum has up to two doubts; see conservative.h.
 */
#define KGC_ROOT_ROUGH		BIT_ULL(63)	/* it is from a register of interrupted code */
#define KGC_ROOT_SUM		BIT_ULL(62)
#define KGC_ROOT_DOUBT		BIT_ULL(60)
#define KGC_ROOT_DOUBTS		(3 * KGC_ROOT_DOUBT)
#define KGC_ROOT_SOURCE		BIT_ULL(42)
#define KGC_ROOT_SOURCES	(KGC_ROOT_DOUBT - KGC_ROOT_SOURCE)
#define KGC_ROOT_OFFSET		(KGC_ROOT_SOURCE - 1)

/*
 * The source of a root says where it was found, and matters only to a survey. It is a thread's
 * number, or a range's number plus KGC_SOURCE_RANGE. Ranges whose numbers do not fit share
 * number 0.
 */
#define KGC_SOURCE_RANGE	KGC_MAX_THREADS
#define KGC_SOURCE_UNKNOWN	((u32)(KGC_ROOT_SOURCES / KGC_ROOT_SOURCE))

static inline u32 kgc_source_of_range(u32 id)
{
	return KGC_SOURCE_RANGE + (id < KGC_SOURCE_UNKNOWN - KGC_SOURCE_RANGE ? id : 0);
}

/* How far outside a string the C library's pointer may be: four of the widest vectors. */
#define KGC_ROUGH_BYTES		256

/* How far before an array a loop's pointer may be: an unrolled step of four vectors. */
#define KGC_LOOK_AHEAD_BYTES	64

#define KGC_ROOT_BATCH		32

struct kgc_members;

/**
 * struct kgc_roots - a heap's roots
 * @heap: The heap.
 * @members: Whose pins count.
 * @sweeps: How many times unpins have taken effect. For the driver alone.
 * @anchor: 0, or the address of an object that is pinned for as long as the heap lasts.
 * @pointer_guard: See kgc_task_pointer_guard(). Any thread may set it.
 * @noted: What the handshake in progress has found.
 * @scanned: The bytes of stacks that have been read lately.
 */
struct kgc_roots {
	struct kgc_heap *heap;
	struct kgc_members *members;
	u64 sweeps;
	u64 anchor;
	u64 pointer_guard;
	struct kgc_worklist noted;
	atomic_long_t scanned;
};

/* How much is asked of an address that was recovered from a sum, if it leads to an array. */
enum kgc_trust {
	KGC_TRUST_LIKELY,	/* to keep it alive */
	KGC_TRUST_CHEAP,	/* the same, when an accident would cost an allocation its memory */
	KGC_TRUST_ALL,		/* to hold it in place */
};

/**
 * struct kgc_root_visitor - what to do with roots
 * @wants: Whether those in @region matter.
 * @visit: Called for the valid object at @at, perhaps more than once.
 * @arg: For both.
 * @trust: Which recovered addresses count.
 * @source: If not NULL, is set to the source of each noted root before its visits.
 */
struct kgc_root_visitor {
	bool (*wants)(void *arg, const struct kgc_region *region);
	void (*visit)(void *arg, struct kgc_region *region, unsigned long at);
	void *arg;
	enum kgc_trust trust;
	u32 *source;
};

void kgc_roots_init(struct kgc_roots *roots, struct kgc_heap *heap, struct kgc_members *members);
void kgc_roots_destroy(struct kgc_roots *roots);

/* Learns from the calling thread how its C library scrambles registers. */
void kgc_roots_learn_pointer_guard(struct kgc_roots *roots);

/* Makes *@address the anchor unless that is 0 or there is one. Either way sets it to the anchor. */
int kgc_roots_anchor(struct kgc_roots *roots, __u64 *address);

/* How large a worklist of roots may grow. */
size_t kgc_roots_max_bytes(const struct kgc_roots *roots);

/*
 * Adds roots to the worklist @to. Returns false if some found no room, in which case every
 * object of their regions counts as a root in this handshake.
 */
bool kgc_roots_add(struct kgc_roots *roots, struct kgc_worklist *to, const u64 *found,
		   size_t count);

/* Notes the roots in a private worklist, which keeps them too. */
void kgc_roots_note_all(struct kgc_roots *roots, const struct kgc_worklist *found);

/* The bytes of stacks that have been read since the last call. */
static inline size_t kgc_roots_take_scanned(struct kgc_roots *roots)
{
	return atomic_long_xchg(&roots->scanned, 0);
}

/* Visits and forgets the roots in a worklist, once every thread has answered. */
void kgc_roots_visit(struct kgc_heap *heap, struct kgc_worklist *found,
		     const struct kgc_root_visitor *visitor);

/* The same for some that have been noted, by any worker. Returns whether there were any. */
bool kgc_roots_visit_some(struct kgc_roots *roots, const struct kgc_root_visitor *visitor);

/* The same for all the rest, which includes those that found no room. */
void kgc_roots_drain(struct kgc_roots *roots, const struct kgc_root_visitor *visitor);
void kgc_roots_visit_pins(struct kgc_roots *roots, const struct kgc_root_visitor *visitor);

#endif /* KGC_MUTATOR_ROOTS_H */
