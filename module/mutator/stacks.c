// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/slab.h>

#include "mutator/conservative.h"
#include "mutator/frames.h"
#include "mutator/page_copies.h"
#include "mutator/stacks.h"

/* The states of a range, in the order in which markings take it through them. Model: parked. */
enum {
	CLEAN,		/* it holds nothing young */
	TOUCHED = KGC_STACK_TOUCHED,
	YOUNG_HELD,	/* it has not been entered since a marking found it to hold young objects */
	RIPE,		/* the last marking has had those promoted */
};

void kgc_stacks_init(struct kgc_stacks *stacks, struct kgc_roots *roots,
		     const struct kgc_stack_pass *pass, struct kgc_process *process,
		     struct kgc_memory *memory)
{
	stacks->heap = roots->heap;
	stacks->roots = roots;
	stacks->pass = pass;
	stacks->process = process;
	mutex_init(&stacks->lock);
	kgc_stack_table_init(&stacks->table, roots->heap, memory);
}

void kgc_stacks_destroy(struct kgc_stacks *stacks)
{
	kgc_stack_table_destroy(&stacks->table);
}

int kgc_stacks_clone(struct kgc_stacks *to, struct kgc_stacks *from)
{
	int err;

	if (mutex_lock_killable(&from->lock))
		return -EINTR;
	err = kgc_stack_table_clone(&to->table, &from->table);
	mutex_unlock(&from->lock);
	return err;
}

int kgc_stacks_add(struct kgc_stacks *stacks, struct kgc_thread *thread,
		   struct kgc_ioc_stack_add *arg)
{
	struct kgc_range range;
	int got;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (!kgc_range_is_valid(&stacks->heap->space.layout, arg->start, arg->end, arg->used))
		return -EINVAL;
	if (mutex_lock_killable(&stacks->lock))
		return -EINTR;
	got = kgc_stack_table_take(&stacks->table, 1, &arg->out_id);
	if (got > 0) {
		kgc_stack_table_read(&stacks->table, arg->out_id, &range);
		*range.record = (struct kgc_stack_record){
			.start = arg->start ?: 1,
			.end = arg->end,
			.used = arg->used,
			.scanned = thread->adopted,
			.always = true,
		};
		WRITE_ONCE(*range.state, TOUCHED);
	}
	mutex_unlock(&stacks->lock);
	return min(got, 0);
}

int kgc_stacks_reserve(struct kgc_stacks *stacks, struct kgc_thread *thread,
		       struct kgc_ioc_stack_reserve *arg)
{
	int got;

	/* Code that knows nothing of records may enter these, and the ioctl touches them. */
	kgc_threads_set_lasting(thread->threads, KGC_THREAD_ASK_STACK, true);
	if (mutex_lock_killable(&stacks->lock))
		return -EINTR;
	got = kgc_stack_table_take(&stacks->table, KGC_STACK_GROUP, &arg->out_first);
	mutex_unlock(&stacks->lock);
	arg->out_count = got;
	return min(got, 0);
}

int kgc_stacks_remove(struct kgc_stacks *stacks, struct kgc_thread *thread, u32 id)
{
	struct kgc_range range;
	bool found;

	if (mutex_lock_killable(&stacks->lock))
		return -EINTR;
	found = kgc_stack_table_read(&stacks->table, id, &range);
	if (found && READ_ONCE(thread->block->more_stacks)) {
		/* A caller that knows nothing of that list may have left the record in it. */
		WRITE_ONCE(range.record->start, 0);
	} else if (found) {
		*range.record = (struct kgc_stack_record){};
		kgc_stack_table_give_back(&stacks->table, id);
	}
	mutex_unlock(&stacks->lock);
	return found ? 0 : -ENOENT;
}

void kgc_stacks_take_spare(struct kgc_stacks *stacks, struct kgc_thread *thread)
{
	u32 id = READ_ONCE(thread->block->spare_record);
	struct kgc_range range;

	if (!kgc_stack_table_read(&stacks->table, id, &range) && range.record)
		kgc_stack_table_give_back(&stacks->table, id);
}

void kgc_stacks_orphan(struct kgc_stacks *stacks, u32 id, kgc_addr_t owner)
{
	struct kgc_range range;

	if (kgc_stack_table_read(&stacks->table, id, &range))
		cmpxchg_relaxed(&range.record->owner, kgc_addr_bits(owner), KGC_STACK_ORPHANED);
}

int kgc_stacks_check(struct kgc_stacks *stacks, int err)
{
	if (err == -EFAULT)
		kgc_heap_fail(stacks->heap, "a stack in device or secret memory cannot be scanned");
	if (err == -E2BIG)
		kgc_heap_fail(stacks->heap, "a stack that is over 4 GiB deep cannot be scanned");
	return err ? kgc_heap_error(stacks->heap) ?: err : 0;
}

static int find_used(struct kgc_stacks *stacks, struct kgc_page_copies *copies,
		     const struct kgc_range *range, struct kgc_stack_used *part)
{
	u64 used[2];
	struct kgc_word_reader reader = { used };
	int got = 0;

	if (range->used && kgc_page_copies_scan(copies, range->used, range->used + sizeof(used),
						kgc_append_words, &reader))
		got = reader.count;
	else if (range->used)
		got = kgc_read_words(stacks->process, range->used, used, 2);
	if (got != 2) {
		used[0] = 0;
		used[1] = U64_MAX;
	}
	part->start = ALIGN_DOWN(max(range->start, used[0]), KGC_WORD_BYTES);
	part->end = ALIGN_DOWN(min(range->end, used[1]), KGC_WORD_BYTES);
	return min(got, 0);
}

int kgc_stacks_find_used(struct kgc_stacks *stacks, const struct kgc_range *range,
			 struct kgc_stack_used *part)
{
	return find_used(stacks, NULL, range, part);
}

int kgc_stacks_read_all(struct kgc_stacks *stacks, kgc_words_fn *fn, void *arg)
{
	struct kgc_stack_used part;
	struct kgc_range range;
	int err = 0;
	u32 id;

	for (id = 0; id < READ_ONCE(stacks->table.end) && !err; id++) {
		cond_resched();
		if (!kgc_stack_table_read(&stacks->table, id, &range))
			continue;
		fn(arg, 0, &range.owner, 1);
		err = find_used(stacks, NULL, &range, &part) ?:
		      kgc_process_scan(stacks->process, part.start, part.end, KGC_SCAN_ALL, fn,
				       arg);
	}
	return err;
}

/*
 * Whether later minor cycles are likely to read the range again, which is a reason for a larger
 * nursery. One with a young owner is part of what the program allocates, and mostly dies.
 */
static bool will_recur(const struct kgc_stacks *stacks, const struct kgc_range *range)
{
	const struct kgc_space *space = &stacks->heap->space;
	struct kgc_region *region =
		kgc_space_holder(space, kgc_object_at(&space->layout, kgc_addr_in(range->owner)));

	return READ_ONCE(*range->state) != CLEAN && !(region && region->state == KGC_YOUNG);
}

/* Returns 0, 1 if some roots could not be put in @found, or an error. */
static noinline int scan_range(struct kgc_stacks *stacks, struct kgc_page_copies *copies, u32 id,
			       const struct kgc_range *range, struct kgc_worklist *found)
{
	kgc_words_fn *fn = READ_ONCE(range->record->values) ? kgc_root_scan_values :
							      kgc_root_scan_words;
	struct kgc_stack_used part;
	struct kgc_root_scan scan;
	int err;

	kgc_root_scan_begin(&scan, stacks->roots, stacks->process, kgc_source_of_range(id));
	scan.found = found;
	kgc_root_scan_values(&scan, 0, &range->owner, 1);
	err = find_used(stacks, copies, range, &part);
	if (!err && !kgc_page_copies_scan(copies, part.start, part.end, fn, &scan))
		err = kgc_process_scan(stacks->process, part.start, part.end, KGC_SCAN_ALL, fn,
				       &scan);
	if (!will_recur(stacks, range))
		scan.bytes = 0;
	kgc_count(stacks->heap, add, stacks_scanned, 1);
	return kgc_stacks_check(stacks, kgc_root_scan_end(&scan, err)) ?: scan.overflowed;
}

static bool is_due(const struct kgc_stacks *stacks, const struct kgc_range *range)
{
	u8 state = READ_ONCE(*range->state);

	return READ_ONCE(range->record->scanned) != stacks->scanning &&
	       range->owner != KGC_STACK_ORPHANED &&
	       (stacks->pass->all || (state != CLEAN && !(state == RIPE && stacks->pass->defer)));
}

int kgc_stacks_enter(struct kgc_stacks *stacks, struct kgc_thread *thread, u32 id)
{
	struct kgc_range range;
	bool scanning;
	int got = 0;

	if (mutex_lock_killable(&stacks->lock))
		return -EINTR;
	/* A thread that has yet to answer could still change the range after a scan. */
	scanning = stacks->scanning == thread->adopted;
	if (!kgc_stack_table_read(&stacks->table, id, &range))
		got = -ENOENT;
	else if (scanning && is_due(stacks, &range))
		got = scan_range(stacks, NULL, id, &range, &stacks->roots->noted);
	if (got >= 0) {
		if (scanning)
			WRITE_ONCE(range.record->scanned, stacks->scanning);
		WRITE_ONCE(*range.state, TOUCHED);
	}
	mutex_unlock(&stacks->lock);
	if (!scanning && (thread->phase.flags & KGC_SCANNING_FLAGS))
		kgc_thread_clear_flags(thread, KGC_SCANNING_FLAGS);
	return min(got, 0);
}

void kgc_stacks_set_scanning(struct kgc_stacks *stacks, u64 sequence)
{
	mutex_lock(&stacks->lock);
	stacks->scanning = sequence;
	mutex_unlock(&stacks->lock);
}

struct young_search {
	struct kgc_space *space;
	bool ripen;
	bool found;
	unsigned long last;	/* the number of the region that was looked at last */
};

static void seek_young_at(struct young_search *search, unsigned long offset)
{
	unsigned long number = offset >> search->space->layout.region_shift;
	struct kgc_region *region;

	if (number == search->last)
		return;
	region = kgc_space_holder(search->space, offset);
	if (!region)
		return;
	search->last = number;
	if (region->state != KGC_YOUNG)
		return;
	search->found = true;
	if (search->ripen)
		region->ripe = true;
}

/* Any root may count for an object in the region on either side of it. */
static void seek_young(void *arg, const u64 *roots, size_t count)
{
	struct young_search *search = arg;
	long side;

	for (; count && (search->ripen || !search->found); count--, roots++)
		for (side = -KGC_ROUGH_BYTES; side <= KGC_ROUGH_BYTES; side += KGC_ROUGH_BYTES)
			seek_young_at(search, (*roots & KGC_ROOT_OFFSET) + side);
}

/* For a marking, which has @found all the roots of the range, if it had to look. */
static void advance(struct kgc_stacks *stacks, const struct kgc_range *range,
		    const struct kgc_worklist *found)
{
	u8 state = READ_ONCE(*range->state);
	struct young_search search = {
		.space = &stacks->heap->space, .ripen = state == YOUNG_HELD, .last = ULONG_MAX,
	};

	if (READ_ONCE(range->record->always) && range->start)
		return;
	if (state == TOUCHED || state == YOUNG_HELD)
		kgc_worklist_read(found, seek_young, &search);
	WRITE_ONCE(*range->state, search.found ? state + 1 : CLEAN);
}

static int scan_parked(struct kgc_stacks *stacks, struct kgc_page_copies *copies, u32 id)
{
	const struct kgc_stack_pass *pass = stacks->pass;
	struct kgc_worklist found;
	struct kgc_range range;
	bool due;
	int got;

	lockdep_assert_held(&stacks->lock);
	due = kgc_stack_table_read(&stacks->table, id, &range) && is_due(stacks, &range);
	if (!range.record || READ_ONCE(range.record->scanned) == stacks->scanning)
		return 0;

	kgc_worklist_init(&found);
	got = due ? scan_range(stacks, copies, id, &range, &found) : 0;
	if (due && got >= 0)
		WRITE_ONCE(range.record->scanned, stacks->scanning);
	if (!got && pass->defer)
		advance(stacks, &range, &found);
	if (due && got >= 0 &&
	    !(range.owner && pass->defer &&
	      pass->defer(pass->arg, id, kgc_addr_in(range.owner), &found)))
		kgc_roots_visit(stacks->heap, &found, &pass->visitor);
	kgc_worklist_empty(&stacks->heap->chunks, &found);
	return min(got, 0);
}

/* A state that changes meanwhile is that of a range which KGC_IOC_STACK_ENTER has seen to. */
static int scan_groups(struct kgc_stacks *stacks, struct kgc_page_copies *copies, u32 *id)
{
	bool all = stacks->pass->all;
	int err;

	for (; *id < READ_ONCE(stacks->table.end); *id = ALIGN(*id + 1, KGC_STACK_GROUP)) {
		u8 *states = kgc_stack_table_states(&stacks->table, *id);

		cond_resched();
		if (!states || (!all && !memchr_inv(states, CLEAN, KGC_STACK_GROUP)))
			continue;
		for (;; ++*id) {
			if (all || READ_ONCE(states[*id % KGC_STACK_GROUP]) != CLEAN) {
				mutex_lock(&stacks->lock);
				err = kgc_heap_error(stacks->heap) ?:
				      scan_parked(stacks, copies, *id);
				mutex_unlock(&stacks->lock);
				if (err)
					return err;
			}
			if (*id % KGC_STACK_GROUP == KGC_STACK_GROUP - 1)
				break;
		}
	}
	return 0;
}

int kgc_stacks_scan_parked(struct kgc_stacks *stacks, u32 *id)
{
	/* Most programs have a few ranges at most, and gain nothing from copies. */
	bool many = READ_ONCE(stacks->table.end) > KGC_STACK_GROUP;
	struct kgc_page_copies *copies = many ? kgc_page_copies_create(stacks->process) : NULL;
	int err = scan_groups(stacks, copies, id);

	kgc_page_copies_destroy(copies);
	return err;
}
