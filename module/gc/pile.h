/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Piles: unordered collections of words that many threads add to and take from,
 * a batch at a time. Adding can fail, and every user has a way on without.
 */
#ifndef KGC_GC_PILE_H
#define KGC_GC_PILE_H

#include <linux/atomic.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>

#define KGC_CHUNK_BYTES		SZ_4K

struct kgc_chunk;

/**
 * struct kgc_pile - a stack of chunks
 * @lock: Guards the rest.
 * @top: No chunk in a pile of words is empty.
 * @nr_chunks: May be read without the lock.
 */
struct kgc_pile {
	spinlock_t lock;	/* see above */
	struct kgc_chunk *top;
	unsigned long nr_chunks;
};

/**
 * struct kgc_chunks - the memory of a heap's piles
 * @spare: A few empty chunks.
 */
struct kgc_chunks {
	struct kgc_pile spare;
};

void kgc_chunks_init(struct kgc_chunks *chunks);
void kgc_chunks_shrink(struct kgc_chunks *chunks);

void kgc_pile_init(struct kgc_pile *pile);
void kgc_pile_empty(struct kgc_chunks *chunks, struct kgc_pile *pile);

/* Moves all of @from to @to, which is empty and private. */
void kgc_pile_move(struct kgc_pile *to, struct kgc_pile *from);

/* The same onto any pile. What is added to @from meanwhile stays there. */
void kgc_pile_pour(struct kgc_pile *to, struct kgc_pile *from);

/*
 * Reads each of @words once. Returns how many it added, which is less than @count
 * only without memory or if the pile would grow past @max_bytes.
 */
size_t kgc_pile_add(struct kgc_chunks *chunks, struct kgc_pile *pile, const u64 *words,
		    size_t count, size_t max_bytes);

/* Returns how many it took; 0 only if the pile is empty. */
size_t kgc_pile_take(struct kgc_chunks *chunks, struct kgc_pile *pile, u64 *words, size_t count);

static inline size_t kgc_pile_bytes(const struct kgc_pile *pile)
{
	return READ_ONCE(pile->nr_chunks) * KGC_CHUNK_BYTES;
}

#endif /* KGC_GC_PILE_H */
