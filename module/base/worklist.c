// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/minmax.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "base/worklist.h"
#include "heap/space.h"

#define CHUNK_WORDS		(KGC_CHUNK_BYTES / sizeof(u64) - 2)
#define MAX_SPARE_BYTES		SZ_256K

struct kgc_chunk {
	struct kgc_chunk *next;
	size_t count;
	u64 words[CHUNK_WORDS];
};

static void push(struct kgc_worklist *worklist, struct kgc_chunk *chunk)
{
	spin_lock(&worklist->lock);
	chunk->next = worklist->top;
	worklist->top = chunk;
	WRITE_ONCE(worklist->nr_chunks, worklist->nr_chunks + 1);
	spin_unlock(&worklist->lock);
}

static struct kgc_chunk *pop_locked(struct kgc_worklist *worklist)
{
	struct kgc_chunk *chunk = worklist->top;

	if (chunk) {
		worklist->top = chunk->next;
		WRITE_ONCE(worklist->nr_chunks, worklist->nr_chunks - 1);
	}
	return chunk;
}

static struct kgc_chunk *pop(struct kgc_worklist *worklist)
{
	struct kgc_chunk *chunk;

	spin_lock(&worklist->lock);
	chunk = pop_locked(worklist);
	spin_unlock(&worklist->lock);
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
	if (kgc_worklist_bytes(&chunks->spare) < MAX_SPARE_BYTES)
		push(&chunks->spare, chunk);
	else
		kfree(chunk);
}

void kgc_chunks_init(struct kgc_chunks *chunks)
{
	kgc_worklist_init(&chunks->spare);
}

void kgc_chunks_shrink(struct kgc_chunks *chunks)
{
	struct kgc_chunk *chunk;

	while ((chunk = pop(&chunks->spare)))
		kfree(chunk);
}

void kgc_worklist_init(struct kgc_worklist *worklist)
{
	spin_lock_init(&worklist->lock);
	worklist->top = NULL;
	worklist->nr_chunks = 0;
}

void kgc_worklist_empty(struct kgc_chunks *chunks, struct kgc_worklist *worklist)
{
	struct kgc_chunk *chunk;

	while ((chunk = pop(worklist))) {
		put_chunk(chunks, chunk);
		cond_resched();
	}
}

void kgc_worklist_move(struct kgc_worklist *to, struct kgc_worklist *from)
{
	kgc_worklist_init(to);
	spin_lock(&from->lock);
	to->top = from->top;
	to->nr_chunks = from->nr_chunks;
	from->top = NULL;
	WRITE_ONCE(from->nr_chunks, 0);
	spin_unlock(&from->lock);
}

void kgc_worklist_pour(struct kgc_worklist *to, struct kgc_worklist *from)
{
	struct kgc_chunk *chunk;
	struct kgc_worklist moved;

	kgc_worklist_move(&moved, from);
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

size_t kgc_worklist_add(struct kgc_chunks *chunks, struct kgc_worklist *worklist, const u64 *words,
			size_t count, size_t max_bytes)
{
	size_t done = 0;

	spin_lock(&worklist->lock);
	if (worklist->top)
		done = fill(worklist->top, words, count);
	spin_unlock(&worklist->lock);

	while (done < count && kgc_worklist_bytes(worklist) < max_bytes) {
		struct kgc_chunk *chunk = get_chunk(chunks);

		if (!chunk)
			break;
		done += fill(chunk, words + done, count - done);
		push(worklist, chunk);
	}
	return done;
}

void kgc_worklist_read(const struct kgc_worklist *worklist,
		       void (*fn)(void *arg, const u64 *words, size_t count), void *arg)
{
	const struct kgc_chunk *chunk;

	for (chunk = worklist->top; chunk; chunk = chunk->next) {
		fn(arg, chunk->words, chunk->count);
		cond_resched();
	}
}

size_t kgc_worklist_take(struct kgc_chunks *chunks, struct kgc_worklist *worklist, u64 *words,
			 size_t count)
{
	struct kgc_chunk *chunk, *emptied = NULL;

	if (!kgc_worklist_bytes(worklist))
		return 0;
	spin_lock(&worklist->lock);
	chunk = worklist->top;
	count = chunk ? min(count, chunk->count) : 0;
	if (chunk) {
		chunk->count -= count;
		memcpy(words, chunk->words + chunk->count, count * sizeof(*words));
		if (!chunk->count)
			emptied = pop_locked(worklist);
	}
	spin_unlock(&worklist->lock);
	if (emptied)
		put_chunk(chunks, emptied);
	return count;
}
