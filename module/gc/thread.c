// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "gc/heap.h"
#include "os/memory.h"
#include "os/task.h"

/* Leaves the block room to grow. */
#define LOG_OFFSET	512
#define LOG_CAPACITY	((SZ_8K - LOG_OFFSET) / sizeof(u64))

#define MIN_REAP_AT	64

void kgc_threads_init(struct kgc_threads *threads)
{
	BUILD_BUG_ON(sizeof(struct kgc_thread_block) > LOG_OFFSET);
	mutex_init(&threads->lock);
	INIT_LIST_HEAD(&threads->all);
	xa_init(&threads->by_key);
	xa_init_flags(&threads->by_number, XA_FLAGS_ALLOC);
	threads->reap_at = MIN_REAP_AT;
}

static unsigned long block_offset(const struct kgc_heap *heap, const struct kgc_thread *thread)
{
	return heap->space.layout.threads_offset + thread->number * KGC_THREAD_BYTES;
}

static void free_thread(struct kgc_heap *heap, struct kgc_thread *thread)
{
	xa_erase(&heap->threads.by_key, thread->key);
	if (thread->block)
		kgc_memory_release(heap->space.memory, block_offset(heap, thread), KGC_THREAD_BYTES,
				   thread->block);
	xa_erase(&heap->threads.by_number, thread->number);
	if (thread->task)
		kgc_task_put(thread->task);
	kfree(thread);
}

void kgc_threads_destroy(struct kgc_heap *heap)
{
	struct kgc_thread *thread, *next;

	list_for_each_entry_safe(thread, next, &heap->threads.all, link) {
		free_thread(heap, thread);
		cond_resched();
	}
	xa_destroy(&heap->threads.by_key);
	xa_destroy(&heap->threads.by_number);
}

/* The thread's cursor as an offset. One outside the buffer counts as its end. */
static unsigned long read_cursor(const struct kgc_heap *heap, const struct kgc_thread *thread)
{
	unsigned long cursor = READ_ONCE(thread->block->cursor) - heap->space.layout.base;

	if (cursor < thread->buffer_start || cursor > thread->buffer_end ||
	    !IS_ALIGNED(cursor, KGC_WORD_BYTES))
		return thread->buffer_end;
	return cursor;
}

size_t kgc_thread_buffer_room(const struct kgc_heap *heap, const struct kgc_thread *thread)
{
	return thread->buffer_end - read_cursor(heap, thread);
}

void kgc_threads_add_stats(struct kgc_heap *heap, struct kgc_stats *stats)
{
	struct kgc_threads *threads = &heap->threads;
	struct kgc_thread *thread;

	mutex_lock(&threads->lock);
	stats->threads = threads->count;
	stats->bytes_allocated = threads->gone_allocated;
	stats->heals_inline = threads->gone_heals;
	stats->heals_ioctl = threads->gone_asked_heals;
	stats->ioctls = threads->gone_ioctls;
	list_for_each_entry(thread, &threads->all, link) {
		stats->bytes_allocated += thread->allocated + read_cursor(heap, thread) -
					  thread->buffer_start;
		stats->heals_inline += READ_ONCE(thread->block->heals);
		stats->heals_ioctl += READ_ONCE(thread->asked_heals);
		stats->ioctls += READ_ONCE(thread->ioctls);
	}
	mutex_unlock(&threads->lock);
}

void kgc_thread_remove(struct kgc_heap *heap, struct kgc_thread *thread)
{
	struct kgc_threads *threads = &heap->threads;

	mutex_lock(&threads->lock);
	list_del(&thread->link);
	threads->count--;
	threads->reap_at = min(threads->reap_at, 2 * threads->count + MIN_REAP_AT);
	threads->gone_allocated += thread->allocated;
	threads->gone_heals += READ_ONCE(thread->block->heals);
	threads->gone_asked_heals += thread->asked_heals;
	threads->gone_ioctls += thread->ioctls;
	mutex_unlock(&threads->lock);
	free_thread(heap, thread);
}

void kgc_thread_arm(struct kgc_thread *thread)
{
	if (thread->armed)
		return;
	WRITE_ONCE(thread->armed, true);
	WRITE_ONCE(thread->block->load_limit, 0);
	WRITE_ONCE(thread->block->store_limit, 0);
	WRITE_ONCE(thread->block->alloc_limit, 0);
}

void kgc_threads_arm_all(struct kgc_heap *heap)
{
	struct kgc_thread *thread;

	mutex_lock(&heap->threads.lock);
	list_for_each_entry(thread, &heap->threads.all, link)
		kgc_thread_arm(thread);
	mutex_unlock(&heap->threads.lock);
}

/* Called with the list's lock held, by the thread itself. */
static void write_limits(const struct kgc_heap *heap, struct kgc_thread *thread)
{
	const struct kgc_layout *layout = &heap->space.layout;
	struct kgc_thread_block *block = thread->block;
	u32 flags = thread->phase.flags;
	bool plain_stores = !(flags & (KGC_THREAD_LOG_STORED | KGC_THREAD_REPORT_WRITE));
	bool has_buffer = thread->buffer_end > thread->buffer_start &&
			  !(flags & KGC_THREAD_REPORT_WRITE);

	WRITE_ONCE(block->flags, flags);
	if (thread->armed)
		return;
	WRITE_ONCE(block->load_limit, layout->base + layout->heap_bytes);
	WRITE_ONCE(block->store_limit, plain_stores ? layout->heap_bytes : 0);
	WRITE_ONCE(block->alloc_limit, has_buffer ? layout->base + thread->buffer_end : 0);
}

static void adopt_locked(struct kgc_heap *heap, struct kgc_thread *thread)
{
	const struct kgc_layout *layout = &heap->space.layout;
	struct kgc_thread_block *block = thread->block;

	thread->phase = heap->phase;
	WRITE_ONCE(thread->adopted, heap->handshake.sequence);
	WRITE_ONCE(thread->armed, false);
	thread->quiet = false;
	thread->frameless_looks = 0;
	WRITE_ONCE(block->sequence, thread->adopted);
	WRITE_ONCE(block->good_colours, thread->phase.colours);
	WRITE_ONCE(block->load_mask, ~thread->phase.colours);
	WRITE_ONCE(block->log_mask, thread->phase.log_mask);
	WRITE_ONCE(block->cards, layout->base + kgc_layout_cards(layout, thread->phase.card_table));
	write_limits(heap, thread);
}

bool kgc_thread_adopt(struct kgc_heap *heap, struct kgc_thread *thread)
{
	bool current_phase;

	mutex_lock(&heap->threads.lock);
	current_phase = thread->answered == heap->handshake.sequence && !kgc_heap_error(heap);
	if (current_phase)
		adopt_locked(heap, thread);
	mutex_unlock(&heap->threads.lock);
	return current_phase;
}

void kgc_thread_clear_flags(struct kgc_heap *heap, struct kgc_thread *thread, u32 flags)
{
	mutex_lock(&heap->threads.lock);
	thread->phase.flags &= ~flags;
	write_limits(heap, thread);
	mutex_unlock(&heap->threads.lock);
}

static void init_block(const struct kgc_heap *heap, struct kgc_thread *thread)
{
	const struct kgc_layout *layout = &heap->space.layout;
	struct kgc_thread_block *block = thread->block;
	int gen;

	block->base = layout->base;
	block->heap_bytes = layout->heap_bytes;
	block->type_key = heap->type_key;
	block->tagging = heap->tagging;
	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		block->colours[gen] = kgc_colours(layout, gen);
		block->tables[gen] = layout->tables_base + gen * layout->tables_bytes;
	}
	block->table_format = KGC_TABLE_FORMAT;
	block->region_shift = layout->region_shift;
	block->log = layout->base + block_offset(heap, thread) + LOG_OFFSET;
	block->log_capacity = LOG_CAPACITY;
}

static int create_thread(struct kgc_heap *heap, struct kgc_thread **created)
{
	struct kgc_thread *thread = kzalloc(sizeof(*thread), GFP_KERNEL_ACCOUNT);
	int err;

	if (!thread)
		return -ENOMEM;
	mutex_init(&thread->lock);
	thread->key = kgc_task_current_key();
	thread->cpu = raw_smp_processor_id();
	err = xa_alloc(&heap->threads.by_number, &thread->number, thread,
		       XA_LIMIT(0, KGC_MAX_THREADS - 1), GFP_KERNEL_ACCOUNT);
	if (err) {
		kfree(thread);
		return err == -EBUSY ? -EAGAIN : err;
	}

	thread->task = kgc_task_get_current();
	if (thread->task)
		thread->block = kgc_memory_commit(heap->space.memory, block_offset(heap, thread),
						  KGC_THREAD_BYTES);
	if (!thread->block ||
	    xa_insert(&heap->threads.by_key, thread->key, thread, GFP_KERNEL_ACCOUNT)) {
		free_thread(heap, thread);
		return -ENOMEM;
	}
	init_block(heap, thread);
	*created = thread;
	return 0;
}

/*
 * A new thread has no roots but pinned objects, no log and no buffer, so it has
 * nothing to add to the handshake in progress. Returns whether it is time to reap.
 */
static bool enlist(struct kgc_heap *heap, struct kgc_thread *thread)
{
	struct kgc_threads *threads = &heap->threads;
	bool reap;

	mutex_lock(&threads->lock);
	thread->answered = heap->handshake.sequence;
	adopt_locked(heap, thread);
	list_add_tail(&thread->link, &threads->all);
	reap = ++threads->count >= threads->reap_at;
	if (reap)
		threads->reap_at = 2 * threads->count;
	mutex_unlock(&threads->lock);
	return reap;
}

int kgc_thread_attach(struct kgc_heap *heap, struct kgc_ioc_attach *arg)
{
	struct kgc_thread *thread = kgc_thread_current(heap);

	if (arg->stack_start >= arg->stack_end ||
	    arg->stack_end - arg->stack_start > KGC_MAX_STACK_BYTES)
		return -EINVAL;

	if (!thread) {
		u64 pointer_guard = kgc_task_pointer_guard();
		int err = create_thread(heap, &thread);

		if (pointer_guard)
			WRITE_ONCE(heap->threads.pointer_guard, pointer_guard);
		if (!err) {
			thread->stack_start = ALIGN_DOWN(arg->stack_start, KGC_WORD_BYTES);
			thread->stack_end = ALIGN_DOWN(arg->stack_end, KGC_WORD_BYTES);
		}
		if (err == -EAGAIN || (!err && enlist(heap, thread)))
			kgc_director_nudge(heap, KGC_NUDGE_REAP);
		if (err)
			return err;
	}
	arg->out_block = heap->space.layout.base + block_offset(heap, thread);
	return 0;
}

struct kgc_thread *kgc_thread_current(struct kgc_heap *heap)
{
	return xa_load(&heap->threads.by_key, kgc_task_current_key());
}

bool kgc_thread_is_quiet(struct kgc_thread *thread)
{
	if (!thread->quiet) {
		/*
		 * The thread sets its flag and then reads its limits, with no fence. After
		 * this one, either the flag shows here or the thread finds itself armed.
		 * Litmus: fence_on_cpu, fence_off_cpu.
		 */
		kgc_task_fence(thread->task);
		/* Pairs with the release in the owner's kgc__end(). Litmus: busy_end. */
		thread->quiet = !smp_load_acquire(&thread->block->busy);
	}
	return thread->quiet;
}

int kgc_thread_take_log(struct kgc_heap *heap, struct kgc_thread *thread)
{
	size_t count = min_t(size_t, READ_ONCE(thread->block->log_count), LOG_CAPACITY);

	if (!count)
		return 0;
	if (thread->phase.log_mask &&
	    !kgc_marking_add_log(heap, (void *)thread->block + LOG_OFFSET, count))
		return -ENOMEM;
	WRITE_ONCE(thread->block->log_count, 0);
	return 0;
}

void kgc_thread_set_buffer(struct kgc_heap *heap, struct kgc_thread *thread, unsigned long start,
			   unsigned long end)
{
	unsigned long cursor;

	if (start == end && thread->buffer_start == thread->buffer_end)
		return;

	cursor = read_cursor(heap, thread);
	if (cursor < thread->buffer_end) {
		struct kgc_region *region = kgc_space_region(&heap->space, cursor);

		/* Ends a walk of the buffer. */
		WRITE_ONCE(*kgc_region_word(region, cursor - region->offset), 0);
	}

	mutex_lock(&heap->threads.lock);
	thread->allocated += cursor - thread->buffer_start;
	thread->buffer_start = start;
	thread->buffer_end = end;
	WRITE_ONCE(thread->block->cursor, heap->space.layout.base + start);
	write_limits(heap, thread);
	mutex_unlock(&heap->threads.lock);
}

void kgc_thread_hand(struct kgc_heap *heap, struct kgc_thread *thread, unsigned long object,
		     size_t allocated)
{
	WRITE_ONCE(thread->block->handed, kgc_object_address(&heap->space.layout, object));
	mutex_lock(&heap->threads.lock);
	thread->allocated += allocated;
	mutex_unlock(&heap->threads.lock);
}
