// SPDX-License-Identifier: GPL-2.0
#include <linux/minmax.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "gc/pile.h"
#include "heap/space.h"

#define CHUNK_WORDS		(KGC_CHUNK_BYTES / sizeof(u64) - 2)
#define MAX_SPARE_BYTES		SZ_256K

struct kgc_chunk {
	struct kgc_chunk *next;
	size_t count;
	u64 words[CHUNK_WORDS];
};

static void push(struct kgc_pile *pile, struct kgc_chunk *chunk)
{
	spin_lock(&pile->lock);
	chunk->next = pile->top;
	pile->top = chunk;
	WRITE_ONCE(pile->nr_chunks, pile->nr_chunks + 1);
	spin_unlock(&pile->lock);
}

static struct kgc_chunk *pop_locked(struct kgc_pile *pile)
{
	struct kgc_chunk *chunk = pile->top;

	if (chunk) {
		pile->top = chunk->next;
		WRITE_ONCE(pile->nr_chunks, pile->nr_chunks - 1);
	}
	return chunk;
}

static struct kgc_chunk *pop(struct kgc_pile *pile)
{
	struct kgc_chunk *chunk;

	spin_lock(&pile->lock);
	chunk = pop_locked(pile);
	spin_unlock(&pile->lock);
	return chunk;
}

static struct kgc_chunk *get_chunk(struct kgc_chunks *chunks)
{
	struct kgc_chunk *chunk = pop(&chunks->spare);

	if (!chunk)
		chunk = kmalloc(sizeof(*chunk), KGC_GFP_OPTIONAL);
	if (chunk)
		chunk->count = 0;
	return chunk;
}

static void put_chunk(struct kgc_chunks *chunks, struct kgc_chunk *chunk)
{
	if (kgc_pile_bytes(&chunks->spare) < MAX_SPARE_BYTES)
		push(&chunks->spare, chunk);
	else
		kfree(chunk);
}

void kgc_chunks_init(struct kgc_chunks *chunks)
{
	kgc_pile_init(&chunks->spare);
}

void kgc_chunks_shrink(struct kgc_chunks *chunks)
{
	struct kgc_chunk *chunk;

	while ((chunk = pop(&chunks->spare)))
		kfree(chunk);
}

void kgc_pile_init(struct kgc_pile *pile)
{
	spin_lock_init(&pile->lock);
	pile->top = NULL;
	pile->nr_chunks = 0;
}

void kgc_pile_empty(struct kgc_chunks *chunks, struct kgc_pile *pile)
{
	struct kgc_chunk *chunk;

	while ((chunk = pop(pile))) {
		put_chunk(chunks, chunk);
		cond_resched();
	}
}

void kgc_pile_move(struct kgc_pile *to, struct kgc_pile *from)
{
	kgc_pile_init(to);
	spin_lock(&from->lock);
	to->top = from->top;
	to->nr_chunks = from->nr_chunks;
	from->top = NULL;
	WRITE_ONCE(from->nr_chunks, 0);
	spin_unlock(&from->lock);
}

void kgc_pile_pour(struct kgc_pile *to, struct kgc_pile *from)
{
	struct kgc_chunk *chunk;
	struct kgc_pile moved;

	kgc_pile_move(&moved, from);
	while ((chunk = pop(&moved))) {
		push(to, chunk);
		cond_resched();
	}
}

static size_t fill(struct kgc_chunk *chunk, const u64 *words, size_t count)
{
	count = min(count, CHUNK_WORDS - chunk->count);
	memcpy(chunk->words + chunk->count, words, count * sizeof(*words));
	chunk->count += count;
	return count;
}

size_t kgc_pile_add(struct kgc_chunks *chunks, struct kgc_pile *pile, const u64 *words,
		    size_t count, size_t max_bytes)
{
	size_t done = 0;

	spin_lock(&pile->lock);
	if (pile->top)
		done = fill(pile->top, words, count);
	spin_unlock(&pile->lock);

	while (done < count && kgc_pile_bytes(pile) < max_bytes) {
		struct kgc_chunk *chunk = get_chunk(chunks);

		if (!chunk)
			break;
		done += fill(chunk, words + done, count - done);
		push(pile, chunk);
	}
	return done;
}

size_t kgc_pile_take(struct kgc_chunks *chunks, struct kgc_pile *pile, u64 *words, size_t count)
{
	struct kgc_chunk *chunk, *emptied = NULL;

	if (!kgc_pile_bytes(pile))
		return 0;
	spin_lock(&pile->lock);
	chunk = pile->top;
	count = chunk ? min(count, chunk->count) : 0;
	if (chunk) {
		chunk->count -= count;
		memcpy(words, chunk->words + chunk->count, count * sizeof(*words));
		if (!chunk->count)
			emptied = pop_locked(pile);
	}
	spin_unlock(&pile->lock);
	if (emptied)
		put_chunk(chunks, emptied);
	return count;
}
