/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Worklists: unordered collections of words that many threads add to and take from,
 * a batch at a time. Adding can fail, and every user has a way on without.
 */
#ifndef KGC_BASE_WORKLIST_H
#define KGC_BASE_WORKLIST_H

#include <linux/atomic.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>

#define KGC_CHUNK_BYTES		SZ_4K

struct kgc_chunk;

/**
 * struct kgc_worklist - a stack of chunks
 * @lock: Guards the rest.
 * @top: No chunk in a worklist of words is empty.
 * @nr_chunks: May be read without the lock.
 */
struct kgc_worklist {
	spinlock_t lock;	/* see above */
	struct kgc_chunk *top;
	unsigned long nr_chunks;
};

/**
 * struct kgc_chunks - the memory of a heap's worklists
 * @spare: A few empty chunks.
 */
struct kgc_chunks {
	struct kgc_worklist spare;
};

void kgc_chunks_init(struct kgc_chunks *chunks);
void kgc_chunks_shrink(struct kgc_chunks *chunks);

void kgc_worklist_init(struct kgc_worklist *worklist);
void kgc_worklist_empty(struct kgc_chunks *chunks, struct kgc_worklist *worklist);

/* Moves all of @from to @to, which is empty and private. */
void kgc_worklist_move(struct kgc_worklist *to, struct kgc_worklist *from);

/* The same onto any worklist. What is added to @from meanwhile stays there. */
void kgc_worklist_pour(struct kgc_worklist *to, struct kgc_worklist *from);

/*
 * Reads each of @words once. Returns how many it added, which is less than @count
 * only without memory or if the worklist would grow past @max_bytes.
 */
size_t kgc_worklist_add(struct kgc_chunks *chunks, struct kgc_worklist *worklist, const u64 *words,
			size_t count, size_t max_bytes);

/* Passes @fn the words of a private worklist, a chunk at a time. It may sleep. */
void kgc_worklist_read(const struct kgc_worklist *worklist,
		       void (*fn)(void *arg, const u64 *words, size_t count), void *arg);

/* Returns how many it took; 0 only if the worklist is empty. */
size_t kgc_worklist_take(struct kgc_chunks *chunks, struct kgc_worklist *worklist, u64 *words,
			 size_t count);

static inline size_t kgc_worklist_bytes(const struct kgc_worklist *worklist)
{
	return READ_ONCE(worklist->nr_chunks) * KGC_CHUNK_BYTES;
}

#endif /* KGC_BASE_WORKLIST_H */
