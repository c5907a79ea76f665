// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "mutator/member.h"
#include "os/memory.h"
#include "os/task.h"

/* Fewer threads than this are not worth a handshake to find those that have exited. */
#define MIN_REAP_AT	64

void kgc_threads_init(struct kgc_threads *threads, struct kgc_heap *heap)
{
	BUILD_BUG_ON(sizeof(struct kgc_thread_block) > KGC_SATB_OFFSET);
	threads->heap = heap;
	threads->type_key = (u64)(get_random_u32() | 1) << 32;
	threads->sequence = 1;
	mutex_init(&threads->lock);
	INIT_LIST_HEAD(&threads->all);
	xa_init_flags(&threads->by_number, XA_FLAGS_ALLOC);
	threads->reap_at = MIN_REAP_AT;
}

static const struct kgc_layout *layout_of(const struct kgc_thread *thread)
{
	return &thread->threads->heap->space.layout;
}

/* The owner's address of @offset in the file, as the thread's block holds it. */
static u64 address_for(const struct kgc_thread *thread, unsigned long offset)
{
	return kgc_addr_bits(kgc_address_of(layout_of(thread), offset));
}

static unsigned long block_offset(const struct kgc_thread *thread)
{
	return layout_of(thread)->threads_offset + thread->number * KGC_THREAD_BYTES;
}

void kgc_thread_drop_saved_roots(struct kgc_thread *thread)
{
	struct kgc_threads *threads = thread->threads;
	size_t bytes = kgc_worklist_bytes(&thread->saved_roots);

	thread->saved_at = 0;
	if (!bytes)
		return;
	atomic_long_sub(bytes, &threads->saved_bytes);
	kgc_worklist_empty(&threads->heap->chunks, &thread->saved_roots);
}

void kgc_thread_free(struct kgc_thread *thread)
{
	struct kgc_threads *threads = thread->threads;

	kgc_thread_drop_saved_roots(thread);
	xa_erase(&thread->member->threads, thread->key);
	cmpxchg(&thread->member->heir, thread, NULL);
	if (thread->block)
		kgc_memory_release(threads->heap->space.memory, block_offset(thread),
				   KGC_THREAD_BYTES, thread->block);
	xa_erase(&threads->by_number, thread->number);
	if (thread->task)
		kgc_task_put(thread->task);
	kfree(thread);
}

void kgc_threads_destroy(struct kgc_threads *threads)
{
	struct kgc_thread *thread, *next;

	list_for_each_entry_safe(thread, next, &threads->all, link) {
		kgc_thread_free(thread);
		cond_resched();
	}
	xa_destroy(&threads->by_number);
}

unsigned long kgc_thread_cursor(const struct kgc_thread *thread)
{
	unsigned long cursor = kgc_offset_of(layout_of(thread),
					     kgc_addr_in(READ_ONCE(thread->block->cursor)));

	if (cursor < thread->tlab_start || cursor > thread->tlab_end ||
	    !IS_ALIGNED(cursor, KGC_WORD_BYTES))
		return thread->tlab_end;
	return cursor;
}

void kgc_threads_add_stats(struct kgc_threads *threads, struct kgc_stats *stats)
{
	struct kgc_thread *thread;

	mutex_lock(&threads->lock);
	stats->threads = threads->count;
	stats->bytes_allocated = threads->gone_allocated;
	stats->heals_inline = threads->gone_heals;
	stats->heals_ioctl = threads->gone_asked_heals;
	stats->ioctls = threads->gone_ioctls;
	stats->refill_delays = threads->gone_refill_delays;
	list_for_each_entry(thread, &threads->all, link) {
		spin_lock(&thread->limits_lock);
		stats->bytes_allocated += thread->allocated + kgc_thread_cursor(thread) -
					  thread->tlab_start;
		kgc_delays_merge(&stats->refill_delays, &thread->refill_delays);
		spin_unlock(&thread->limits_lock);
		stats->heals_inline += READ_ONCE(thread->block->heals);
		stats->heals_ioctl += READ_ONCE(thread->asked_heals);
		stats->ioctls += READ_ONCE(thread->ioctls);
	}
	mutex_unlock(&threads->lock);
}

void kgc_thread_remove(struct kgc_thread *thread)
{
	struct kgc_threads *threads = thread->threads;

	mutex_lock(&threads->lock);
	list_del(&thread->link);
	threads->count--;
	thread->member->nr_threads--;
	threads->reap_at = min(threads->reap_at, 2 * threads->count + MIN_REAP_AT);
	threads->gone_allocated += thread->allocated;
	threads->gone_heals += READ_ONCE(thread->block->heals);
	threads->gone_asked_heals += thread->asked_heals;
	threads->gone_ioctls += thread->ioctls;
	kgc_delays_merge(&threads->gone_refill_delays, &thread->refill_delays);
	mutex_unlock(&threads->lock);
	kgc_thread_free(thread);
}

void kgc_thread_arm(struct kgc_thread *thread)
{
	lockdep_assert_held(&thread->threads->lock);
	if (thread->armed)
		return;
	spin_lock(&thread->limits_lock);
	WRITE_ONCE(thread->armed, true);
	WRITE_ONCE(thread->block->load_limit, 0);
	WRITE_ONCE(thread->block->store_limit, 0);
	WRITE_ONCE(thread->block->alloc_limit, 0);
	spin_unlock(&thread->limits_lock);
}

void kgc_threads_arm_all(struct kgc_threads *threads)
{
	struct kgc_thread *thread;

	mutex_lock(&threads->lock);
	list_for_each_entry(thread, &threads->all, link)
		kgc_thread_arm(thread);
	mutex_unlock(&threads->lock);
}

static void write_alloc_limit(struct kgc_thread *thread)
{
	bool has_tlab = thread->tlab_end > thread->tlab_start &&
			!(thread->phase.flags & KGC_THREAD_REPORT_WRITE);

	lockdep_assert_held(&thread->limits_lock);
	if (!thread->armed)
		WRITE_ONCE(thread->block->alloc_limit,
			   has_tlab ? address_for(thread, thread->tlab_end) : 0);
}

void kgc_thread_set_tlab(struct kgc_thread *thread, unsigned long cursor, unsigned long start,
			 unsigned long end)
{
	lockdep_assert_held(&thread->lock);
	spin_lock(&thread->limits_lock);
	thread->allocated += cursor - thread->tlab_start;
	thread->tlab_start = start;
	thread->tlab_end = end;
	WRITE_ONCE(thread->block->cursor, address_for(thread, start));
	write_alloc_limit(thread);
	spin_unlock(&thread->limits_lock);
}

static void write_limits(struct kgc_thread *thread)
{
	unsigned long heap_bytes = layout_of(thread)->heap_bytes;
	struct kgc_thread_block *block = thread->block;
	u32 flags = thread->phase.flags;
	bool plain_stores = !(flags & (KGC_THREAD_LOG_STORED | KGC_THREAD_REPORT_WRITE));

	lockdep_assert_held(&thread->threads->lock);
	WRITE_ONCE(block->flags, flags | thread->threads->lasting_flags);
	if (thread->armed)
		return;
	spin_lock(&thread->limits_lock);
	WRITE_ONCE(block->load_limit, address_for(thread, heap_bytes));
	WRITE_ONCE(block->store_limit, plain_stores ? heap_bytes : 0);
	write_alloc_limit(thread);
	spin_unlock(&thread->limits_lock);
}

void kgc_threads_set_lasting(struct kgc_threads *threads, u32 flags, bool set)
{
	struct kgc_thread *thread;

	mutex_lock(&threads->lock);
	flags = set ? threads->lasting_flags | flags : threads->lasting_flags & ~flags;
	if (flags != threads->lasting_flags) {
		threads->lasting_flags = flags;
		list_for_each_entry(thread, &threads->all, link)
			write_limits(thread);
	}
	mutex_unlock(&threads->lock);
}

/* Nothing reads a tagging but for a tagged slot, and no type with one can appear meanwhile. */
int kgc_threads_set_tagging(struct kgc_threads *threads, const struct kgc_tagging *tagging)
{
	struct kgc_heap *heap = threads->heap;
	struct kgc_thread *thread;
	int err = mutex_lock_killable(&heap->types.lock);

	if (err)
		return err;
	if (!heap->tagging.low_tags && !heap->types.has_values) {
		mutex_lock(&threads->lock);
		heap->tagging = *tagging;
		list_for_each_entry(thread, &threads->all, link)
			thread->block->tagging = *tagging;
		mutex_unlock(&threads->lock);
	}
	err = memcmp(tagging, &heap->tagging, sizeof(*tagging)) ? -EEXIST : 0;
	mutex_unlock(&heap->types.lock);
	return err;
}

static void adopt_locked(struct kgc_thread *thread)
{
	struct kgc_threads *threads = thread->threads;
	struct kgc_thread_block *block = thread->block;

	lockdep_assert_held(&threads->lock);
	thread->phase = threads->heap->phase;
	WRITE_ONCE(thread->adopted, threads->sequence);
	spin_lock(&thread->limits_lock);
	WRITE_ONCE(thread->armed, false);
	spin_unlock(&thread->limits_lock);
	WRITE_ONCE(thread->quiet, false);
	thread->frameless_looks = 0;
	WRITE_ONCE(block->sequence, thread->adopted);
	WRITE_ONCE(block->good_colours, thread->phase.colours);
	WRITE_ONCE(block->load_mask, ~thread->phase.colours);
	WRITE_ONCE(block->log_mask, thread->phase.log_mask);
	WRITE_ONCE(block->cards, address_for(thread, kgc_layout_cards(layout_of(thread),
								      thread->phase.card_table)));
	write_limits(thread);
}

int kgc_thread_adopt(struct kgc_thread *thread)
{
	struct kgc_threads *threads = thread->threads;
	int err = 0;

	lockdep_assert_held(&thread->lock);
	mutex_lock(&threads->lock);
	if (thread->answered != threads->sequence || kgc_heap_error(threads->heap))
		err = -EAGAIN;
	else if (threads->hold)
		err = -EBUSY;
	else
		adopt_locked(thread);
	mutex_unlock(&threads->lock);
	if (!err)
		kgc_thread_drop_saved_roots(thread);
	return err;
}

void kgc_thread_clear_flags(struct kgc_thread *thread, u32 flags)
{
	lockdep_assert_held(&thread->lock);
	mutex_lock(&thread->threads->lock);
	thread->phase.flags &= ~flags;
	write_limits(thread);
	mutex_unlock(&thread->threads->lock);
}

void kgc_thread_note_write(struct kgc_thread *thread)
{
	lockdep_assert_held(&thread->lock);
	if (thread->phase.flags & KGC_THREAD_REPORT_WRITE)
		kgc_thread_clear_flags(thread, KGC_THREAD_REPORT_WRITE);
	kgc_events_post(&thread->threads->heap->events, KGC_EVENT_WROTE);
}

static void init_block(struct kgc_thread *thread)
{
	const struct kgc_layout *layout = layout_of(thread);
	struct kgc_thread_block *block = thread->block;
	int gen;

	block->base = address_for(thread, 0);
	block->heap_bytes = layout->heap_bytes;
	block->type_key = thread->threads->type_key;
	block->common = address_for(thread, kgc_layout_common(layout));
	block->stack_table = address_for(thread, kgc_layout_stack_table(layout));
	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		block->colours[gen] = kgc_colours(layout, gen);
		block->tables[gen] =
			kgc_addr_bits(kgc_address_in_tables(layout, gen * layout->tables_bytes));
	}
	block->table_format = KGC_TABLE_FORMAT;
	block->region_shift = layout->region_shift;
	block->log = address_for(thread, block_offset(thread) + KGC_SATB_OFFSET);
	block->log_capacity = KGC_SATB_CAPACITY;
}

static int create_thread(struct kgc_threads *threads, struct kgc_member *member, u32 first_number,
			 struct kgc_thread **created)
{
	struct kgc_thread *thread = kzalloc(sizeof(*thread), GFP_KERNEL_ACCOUNT);
	int err;

	if (!thread)
		return -ENOMEM;
	mutex_init(&thread->lock);
	spin_lock_init(&thread->limits_lock);
	kgc_worklist_init(&thread->saved_roots);
	thread->threads = threads;
	thread->member = member;
	thread->cpu = raw_smp_processor_id();
	err = xa_alloc(&threads->by_number, &thread->number, thread,
		       XA_LIMIT(first_number, KGC_MAX_THREADS - 1), GFP_KERNEL_ACCOUNT);
	if (err) {
		kfree(thread);
		return err == -EBUSY ? -EAGAIN : err;
	}

	thread->block = kgc_memory_commit(threads->heap->space.memory, block_offset(thread),
					  KGC_THREAD_BYTES);
	if (!thread->block) {
		kgc_thread_free(thread);
		return -ENOMEM;
	}
	init_block(thread);
	*created = thread;
	return 0;
}

/* Makes @thread the caller. */
static int embody(struct kgc_thread *thread)
{
	unsigned long key = kgc_task_current_key();
	struct kgc_task *task = kgc_task_get_current();

	if (!task)
		return -ENOMEM;
	if (xa_insert(&thread->member->threads, key, thread, GFP_KERNEL_ACCOUNT)) {
		kgc_task_put(task);
		return -ENOMEM;
	}
	mutex_lock(&thread->threads->lock);
	thread->key = key;
	thread->task = task;
	mutex_unlock(&thread->threads->lock);
	return 0;
}

/* It has nothing to add to the handshake in progress. */
static void enlist(struct kgc_thread *thread)
{
	struct kgc_threads *threads = thread->threads;

	lockdep_assert_held(&threads->lock);
	thread->block->tagging = threads->heap->tagging;
	thread->answered = threads->sequence;
	adopt_locked(thread);
	if (threads->hold)
		kgc_thread_arm(thread);
	list_add_tail(&thread->link, &threads->all);
	thread->member->nr_threads++;
	if (++threads->count < threads->reap_at)
		return;
	threads->reap_at = 2 * threads->count;
	kgc_events_post(&threads->heap->events, KGC_EVENT_REAP);
}

static struct kgc_heir heir_of(const struct kgc_thread *thread)
{
	struct kgc_heir heir = {
		.is_awaited = true,
		.number = thread->number,
		.stack_start = READ_ONCE(thread->stack_start),
		.stack_end = thread->stack_end,
		.more_stacks = READ_ONCE(thread->block->more_stacks),
	};

	memcpy(heir.stacks, thread->block->stacks, sizeof(heir.stacks));
	return heir;
}

static int create_as(struct kgc_threads *threads, struct kgc_member *member,
		     const struct kgc_heir *who, struct kgc_thread **created)
{
	int err = create_thread(threads, member, who->number, created);

	if (err == -EAGAIN)
		kgc_events_post(&threads->heap->events, KGC_EVENT_REAP);
	if (err)
		return err;
	(*created)->stack_start = who->stack_start;
	(*created)->stack_end = who->stack_end;
	memcpy((*created)->block->stacks, who->stacks, sizeof(who->stacks));
	(*created)->block->more_stacks = who->more_stacks;
	return 0;
}

int kgc_thread_create_heir(struct kgc_member *member, const struct kgc_thread *thread)
{
	struct kgc_heir who = heir_of(thread);

	who.number = 0;
	return create_as(thread->threads, member, &who, &member->heir);
}

int kgc_thread_enlist_heir(struct kgc_thread *heir, struct kgc_thread *thread)
{
	bool armed;

	lockdep_assert_held(&thread->lock);
	mutex_lock(&thread->threads->lock);
	/* Otherwise its roots have been taken for this handshake. Model: members. */
	armed = thread->armed;
	if (!armed)
		enlist(heir);
	mutex_unlock(&thread->threads->lock);
	return armed ? -EAGAIN : 0;
}

void kgc_threads_name_heir(struct kgc_threads *copy, const struct kgc_thread *thread)
{
	copy->heir = heir_of(thread);
}

/* Who the calling thread is to be: the heir if one is awaited, and otherwise what it says. */
static struct kgc_heir identify(struct kgc_threads *threads, const struct kgc_ioc_attach *arg)
{
	struct kgc_heir who = {
		.stack_start = ALIGN_DOWN(arg->stack_start, KGC_WORD_BYTES),
		.stack_end = ALIGN_DOWN(arg->stack_end, KGC_WORD_BYTES),
	};

	mutex_lock(&threads->lock);
	if (threads->heir.is_awaited)
		who = threads->heir;
	threads->heir.is_awaited = false;
	mutex_unlock(&threads->lock);
	return who;
}

/* A new thread has no roots but pinned objects, an empty SATB buffer and no TLAB. */
static int attach_new(struct kgc_threads *threads, struct kgc_member *member,
		      const struct kgc_ioc_attach *arg)
{
	struct kgc_heir who = identify(threads, arg);
	struct kgc_thread *thread = NULL;
	int err = create_as(threads, member, &who, &thread) ?: embody(thread);

	if (!err) {
		mutex_lock(&threads->lock);
		enlist(thread);
		mutex_unlock(&threads->lock);
		return 0;
	}
	if (thread)
		kgc_thread_free(thread);
	/* Without the heir's roots, no cycle may run in a copy. */
	if (who.is_awaited)
		kgc_heap_end(threads->heap);
	return err;
}

/* The driver frees no heir while a call of its member's is inside the heap. */
static int attach_as_heir(struct kgc_thread *heir)
{
	int err = mutex_lock_killable(&heir->lock);

	if (!err) {
		err = embody(heir);
		if (!err)
			kgc_thread_drop_saved_roots(heir);
		mutex_unlock(&heir->lock);
	}
	if (err)
		WRITE_ONCE(heir->member->heir, heir);
	return err;
}

int kgc_thread_attach(struct kgc_threads *threads, struct kgc_member *member,
		      struct kgc_ioc_attach *arg)
{
	if (arg->stack_start >= arg->stack_end ||
	    arg->stack_end - arg->stack_start > KGC_MAX_STACK_BYTES)
		return -EINVAL;

	if (!kgc_thread_current(member)) {
		struct kgc_thread *heir = xchg(&member->heir, NULL);
		int err = heir ? attach_as_heir(heir) : attach_new(threads, member, arg);

		if (err)
			return err;
	}
	arg->out_block = address_for(kgc_thread_current(member),
				     block_offset(kgc_thread_current(member)));
	return 0;
}

struct kgc_thread *kgc_thread_current(struct kgc_member *member)
{
	return xa_load(&member->threads, kgc_task_current_key());
}

int kgc_thread_id(const struct kgc_thread *thread)
{
	return thread->task ? kgc_task_id(thread->task) : 0;
}

bool kgc_thread_is_quiet(struct kgc_thread *thread)
{
	lockdep_assert_held(&thread->lock);
	if (!thread->quiet) {
		/*
		 * The thread sets its flag and then reads its limits, with no fence. After
		 * this one, either the flag shows here or the thread finds itself armed.
		 * Litmus: fence_on_cpu, fence_off_cpu.
		 */
		kgc_task_fence(thread->task);
		/* Pairs with the release in the owner's kgc__end(). Litmus: busy_end. */
		WRITE_ONCE(thread->quiet, !smp_load_acquire(&thread->block->busy));
	}
	return thread->quiet;
}

void kgc_thread_hand(struct kgc_thread *thread, unsigned long object, size_t allocated)
{
	lockdep_assert_held(&thread->lock);
	WRITE_ONCE(thread->block->handed, address_for(thread, object + KGC_HEADER_BYTES));
	spin_lock(&thread->limits_lock);
	thread->allocated += allocated;
	spin_unlock(&thread->limits_lock);
}

void kgc_thread_count_refill(struct kgc_thread *thread, u64 ns)
{
	spin_lock(&thread->limits_lock);
	kgc_delays_add(&thread->refill_delays, ns);
	spin_unlock(&thread->limits_lock);
}
