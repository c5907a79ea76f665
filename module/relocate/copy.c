// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/prefetch.h>

#include "heap/cards.h"
#include "relocate/copy.h"

#define BUFFER_BYTES		SZ_32K
#define BITMAP_WORD_BYTES	(BITS_PER_LONG * KGC_WORD_BYTES)

/* A buffer holds this many objects like the one that it is taken for, to bound the waste. */
#define OBJECTS_PER_BUFFER	16

/* How far ahead of the object being copied to fetch the source. */
#define PREFETCH_WORDS		8

/* What decides the direction in which a range is copied. */
#define SAMPLE_OBJECTS		8
#define SAMPLE_BYTES		64

/*
 * Each refusal of memory costs a full reclaim, so the copiers soon stop asking. A program's thread
 * stops after the first. That asks for relief, under which the workers may overdraw.
 */
#define MAX_ASSIST_REFUSALS	1
#define MAX_WORKER_REFUSALS	3

/* Copies are judged for this much at once. They must leave this share of what a trim frees. */
#define WINDOW_BYTES		(8 * PAGE_SIZE)
#define GAIN_SHARE		8

struct tally {
	u64 objects;
	u64 bytes;
	u64 stayed;
};

void kgc_copy_number_target(struct kgc_relocation *relocation, struct kgc_region *region)
{
	struct kgc_heap *heap = relocation->heap;
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++)
		region->number[gen] = !relocation->moving[gen] ? 0 :
			kgc_tables_add_destination(&heap->tables[gen], &heap->space.layout, region);
}

/* What was not used goes back if it borders on the room. */
static void retire(struct kgc_relocation *relocation, struct kgc_copy_buffer *buffer, int gen)
{
	struct kgc_target *target = &relocation->targets[gen];
	struct kgc_region *region = buffer->region;

	lockdep_assert_held(&relocation->target_lock);
	if (!region)
		return;
	atomic_long_add(buffer->end - buffer->at, &region->live_bytes);
	if (gen == KGC_OLD && relocation->old_marking)
		atomic_long_add(buffer->end - buffer->at, &region->marked_bytes);
	if (target->region == region && target->room == buffer->start)
		target->room = buffer->at;
	*buffer = (struct kgc_copy_buffer){};
}

void kgc_copier_retire(struct kgc_copier *copier)
{
	struct kgc_relocation *relocation = copier->relocation;

	mutex_lock(&relocation->target_lock);
	retire(relocation, &copier->buffers[KGC_YOUNG], KGC_YOUNG);
	retire(relocation, &copier->buffers[KGC_OLD], KGC_OLD);
	mutex_unlock(&relocation->target_lock);
}

/* The region has room for at least @bytes. */
static struct kgc_region *take_region(struct kgc_copier *copier, size_t bytes)
{
	struct kgc_relocation *relocation = copier->relocation;
	bool is_assist = copier >= &relocation->copiers[KGC_FIRST_ASSIST];
	struct kgc_space *space = &copier->heap->space;
	size_t least = space->layout.region_bytes;
	struct kgc_region *region = NULL;

	lockdep_assert_held(&relocation->target_lock);
	if (relocation->refusals >= (is_assist ? MAX_ASSIST_REFUSALS : MAX_WORKER_REFUSALS) &&
	    !kgc_space_ordinary_pooled(space))
		return NULL;
	/* Less than a region of reserve will do if a trim follows. */
	if (!relocation->recycle && copier->limit == SIZE_MAX) {
		least = PAGE_ALIGN(bytes);
		region = kgc_space_take_rest(space, least);
	}
	region = region ?: kgc_space_take(space, copier->limit);
	if (region)
		relocation->refusals = 0;
	else if (kgc_space_charged(space) + least <=
		 min(copier->limit, READ_ONCE(space->max_bytes)))
		relocation->refusals++;
	return region;
}

static bool open_target(struct kgc_copier *copier, int gen, size_t bytes)
{
	struct kgc_relocation *relocation = copier->relocation;
	struct kgc_region *region = take_region(copier, bytes);

	if (!region)
		return false;
	if (kgc_space_is_short(&copier->heap->space))
		relocation->holes->owe_reserve = true;
	region->age = 1;
	kgc_copy_number_target(relocation, region);
	kgc_region_publish(region, gen);
	relocation->targets[gen] = (struct kgc_target){ region, region->committed };
	kgc_pool_check(relocation->pool);
	return true;
}

static noinline bool refill(struct kgc_copier *copier, int gen, size_t bytes)
{
	struct kgc_copy_buffer *buffer = &copier->buffers[gen];
	struct kgc_relocation *relocation = copier->relocation;
	struct kgc_target *target = &relocation->targets[gen];
	size_t wanted = max_t(size_t, BUFFER_BYTES, OBJECTS_PER_BUFFER * bytes);

	mutex_lock(&relocation->target_lock);
	retire(relocation, buffer, gen);
	if ((target->region && bytes <= target->room) || open_target(copier, gen, bytes)) {
		buffer->region = target->region;
		buffer->end = target->room;
		buffer->at = target->room;
		wanted = min(wanted, buffer->end);
		buffer->start = ALIGN_DOWN(buffer->end - wanted, BITMAP_WORD_BYTES);
		target->room = buffer->start;
	}
	mutex_unlock(&relocation->target_lock);
	return buffer->region;
}

static bool forward_to_self(struct kgc_heap *heap, struct kgc_region *region, unsigned long at,
			    u32 *entry)
{
	if (!kgc_forwarding_install(entry, kgc_entry_make(region->number[region->state], at)))
		return false;
	kgc_delay_point(KGC_PER_REGION);
	kgc_space_will_write(&heap->space, region->offset + at, KGC_HEADER_BYTES);
	/* Atomic, because the owner may be setting the hash. */
	set_bit(ilog2(KGC_HEADER_SELF_FORWARDED), (unsigned long *)kgc_region_word(region, at));
	WRITE_ONCE(region->kept, true);
	return true;
}

bool kgc_self_forward(struct kgc_relocation *relocation, struct kgc_region *region,
		      unsigned long at)
{
	struct kgc_heap *heap = relocation->heap;
	struct kgc_table table;
	u32 *entry;

	if (!kgc_tables_find(&heap->tables[region->state], &heap->space.layout, region->offset,
			     &table))
		return false;
	entry = kgc_table_entry(&table, at);
	if (!entry || READ_ONCE(*entry) || !forward_to_self(heap, region, at, entry))
		return false;
	kgc_count(heap, add, objects_self_forwarded, 1);
	return true;
}

/* Returns every bit that is set in any word of the payload. */
static u64 copy_words(u64 *to, const u64 *from, u64 header, size_t bytes)
{
	u64 seen = 0;
	size_t i;

	to[0] = header & ~KGC_HEADER_SELF_FORWARDED;
	for (i = 1; i < bytes / KGC_WORD_BYTES; i++) {
		u64 word = READ_ONCE(from[i]);

		to[i] = word;
		seen |= word;
	}
	return seen;
}

/* A copy that no other thread can see yet. */
struct draft {
	struct kgc_heap *heap;
	u64 *payload;
	u64 colours;	/* all that are left in its slots */
};

/* Leaves @word as it is if its target is not settled, or is none: marking reports that. */
static __always_inline u64 heal_early(struct kgc_heap *heap, u64 word)
{
	const struct kgc_layout *layout = &heap->space.layout;
	struct kgc_region *region;
	unsigned long object;

	if (!(word & kgc_all_colours(layout) & ~heap->phase.colours) ||
	    kgc_forward(heap->tables, layout, kgc_ref_in(word), heap->phase.colours, true, &object))
		return word;
	region = kgc_space_region(&heap->space, object);
	if (!region)
		return word;
	return (word & ~KGC_REF_BITS) | kgc_ref_bits(kgc_good_ref(heap, region, object));
}

static __always_inline void heal_run(void *arg, size_t start, size_t end, u32 kind)
{
	struct draft *draft = arg;
	size_t i;

	for (i = start / KGC_WORD_BYTES; i < end / KGC_WORD_BYTES; i++) {
		u64 word = READ_ONCE(draft->payload[i]);

		if (kind == KGC_SLOT_VALUE && !kgc_is_tagged_ref(&draft->heap->tagging, word))
			continue;
		if (kind <= KGC_SLOT_VALUE) {
			word = heal_early(draft->heap, word);
			draft->payload[i] = word;
		}
		draft->colours |= word;
	}
}

/*
 * Objects mostly point at neighbours that have just been copied. Healing
 * their slots now takes no atomic operation, and saves the owner a slow load and the
 * next cycle a card. Returns whether a slot keeps a young colour.
 */
static __always_inline bool heal_copy(struct kgc_heap *heap, u64 *copy, u64 header)
{
	const struct kgc_type_info *type = kgc_types_get(&heap->types, kgc_header_type(header));
	struct draft draft = { .heap = heap, .payload = copy + 1 };

	if (type)
		kgc_type_visit(type, 0, ALIGN_DOWN(kgc_header_payload(header, false),
						   KGC_WORD_BYTES), &draft, heal_run);
	return draft.colours & kgc_colours(&heap->space.layout, KGC_YOUNG);
}

/* An object that arrives in the old generation is black, and its young slots need cards. */
static void arrive_old(const struct kgc_copier *copier, const struct kgc_copy_buffer *buffer,
		       size_t bytes, bool points_young)
{
	struct kgc_heap *heap = copier->heap;

	if (copier->relocation->old_marking)
		__set_bit(buffer->at / KGC_WORD_BYTES, buffer->region->marks);
	if (points_young)
		kgc_cards_dirty(&heap->space, heap->phase.card_table,
				buffer->region->offset + buffer->at, bytes);
}

/* Returns false if the object could not be copied. */
static __always_inline bool copy_object(struct kgc_copier *copier, struct kgc_region *region,
					unsigned long at, u32 *entry, int gen, struct tally *tally)
{
	struct kgc_copy_buffer *buffer = &copier->buffers[gen];
	const u64 *from = kgc_region_word(region, at);
	u64 header = READ_ONCE(*from);
	size_t bytes = kgc_region_fit(region, at, header);
	bool aligned = kgc_types_say(&copier->heap->types, header, KGC_TYPE_ALIGNED);
	size_t room = bytes + (aligned ? KGC_WORD_BYTES : 0);
	unsigned long new_at;
	bool points_young;
	u32 number;
	u64 *to;

	if (unlikely(!bytes)) {
		kgc_heap_fail(copier->heap, "the header of the object at %#llx was overwritten",
			      kgc_object_address(&copier->heap->space.layout, region->offset + at));
		return false;
	}
	if (unlikely(room > buffer->at - buffer->start) && !refill(copier, gen, room))
		return false;
	number = buffer->region->number[region->state];
	if (unlikely(!number))
		return false;

	new_at = buffer->at - bytes;
	new_at -= aligned ? kgc_misalignment(new_at) : 0;
	to = kgc_region_word(buffer->region, new_at);
	points_young = (copy_words(to, from, header, bytes) &
			kgc_all_colours(&copier->heap->space.layout)) &&
		       heal_copy(copier->heap, to, header);
	kgc_delay_point(KGC_PER_OBJECT);
	if (!kgc_forwarding_install(entry, kgc_entry_make(number, new_at)))
		return true;

	buffer->at = new_at;
	__set_bit(buffer->at / KGC_WORD_BYTES, buffer->region->valid);
	if (gen == KGC_OLD)
		arrive_old(copier, buffer, bytes, points_young);
	tally->objects++;
	tally->bytes += bytes;
	return true;
}

static void prefetch_word(const struct kgc_region *region, unsigned long word)
{
	unsigned long bits = word < BITS_TO_LONGS(region->nr_starts) ? region->valid[word] : 0;

	for (; bits; bits &= bits - 1)
		prefetch(kgc_region_word(region, word * BITMAP_WORD_BYTES +
						 __ffs(bits) * KGC_WORD_BYTES));
}

/*
 * Whether a sample from [@from, @to) mostly points at lower neighbours. It is a guess on which
 * no bound rests: the bitmap says how far to look, and headers are left for the copy to read.
 * It may look past an object's end, but not into the next page, which a trim may have punched.
 */
static bool points_down(const struct kgc_layout *layout, const struct kgc_region *region,
			unsigned long from, unsigned long to)
{
	unsigned long bit = from / KGC_WORD_BYTES, last = to / KGC_WORD_BYTES;
	int sampled = 0, lean = 0;

	for_each_set_bit_from(bit, region->valid, last) {
		unsigned long at = bit * KGC_WORD_BYTES;
		unsigned long end = min3(at + SAMPLE_BYTES, PAGE_ALIGN(at + 1), to);
		unsigned long next = find_next_bit(region->valid, end / KGC_WORD_BYTES, bit + 1);
		size_t bytes = (next - bit) * KGC_WORD_BYTES;
		size_t i;

		for (i = KGC_HEADER_BYTES; i < bytes; i += KGC_WORD_BYTES) {
			kgc_ref_t ref = kgc_ref_in(READ_ONCE(*kgc_region_word(region, at + i)));
			unsigned long target = kgc_ref_object(layout, ref) - region->offset;

			if (target < region->bytes)
				lean += target < at ? 1 : -1;
		}
		if (++sampled == SAMPLE_OBJECTS)
			break;
	}
	return lean > 0;
}

/*
 * Whether copying the objects around @near lets a trim free more than the copies take. It is a
 * guess on which no bound rests, so it may go by the headers.
 */
static bool trim_would_repay(const struct kgc_region *region, unsigned long near)
{
	unsigned long from = ALIGN_DOWN(near, WINDOW_BYTES);
	unsigned long to = min(from + WINDOW_BYTES, region->bytes);
	unsigned long bit = from / KGC_WORD_BYTES, touched = 0, held = 0;
	size_t freed, leaving = 0;

	for_each_set_bit_from(bit, region->valid, to / KGC_WORD_BYTES) {
		unsigned long at = bit * KGC_WORD_BYTES;
		u64 header = READ_ONCE(*kgc_region_word(region, at));
		size_t bytes = kgc_region_fit(region, at, header) ?: KGC_WORD_BYTES;
		unsigned long pages = GENMASK((min(at + bytes, to) - 1 - from) / PAGE_SIZE,
					      (at - from) / PAGE_SIZE);

		touched |= pages;
		if (header & KGC_HEADER_SELF_FORWARDED)
			held |= pages;
		else
			leaving += bytes;
	}
	freed = hweight_long(touched & ~held) * PAGE_SIZE;
	return leaving < freed - freed / GAIN_SHARE;
}

/*
 * The reserve, and the last of the cgroup's memory, are for copies that will free something: their
 * region, or its pages at a trim. With less than a region of reserve, no region can count on being
 * emptied. That last region is lent only where the trim is expected to give more back.
 */
static size_t limit_for(const struct kgc_copier *copier, const struct kgc_region *region,
			unsigned long at)
{
	const struct kgc_relocation *relocation = copier->relocation;
	bool kept = READ_ONCE(region->kept);

	if (relocation->recycle)
		return kept ? kgc_pool_spare_limit(relocation->pool) : SIZE_MAX;
	if ((!kept && !relocation->began_short) || trim_would_repay(region, at))
		return SIZE_MAX;
	return kgc_space_compactable_limit(&copier->heap->space);
}

void kgc_copy_range(struct kgc_copier *copier, struct kgc_region *region, unsigned long from,
		    unsigned long to)
{
	struct kgc_heap *heap = copier->heap;
	int gen = kgc_relocation_promotes(copier->relocation, region) ? KGC_OLD : KGC_YOUNG;
	int step = points_down(&heap->space.layout, region, from, to) ? 1 : -1;
	unsigned long word = (step > 0 ? from : to - 1) / BITMAP_WORD_BYTES;
	unsigned long words = (to - from) / BITMAP_WORD_BYTES;
	struct tally tally = {};
	struct kgc_table table;
	u32 *entry = NULL;
	bool can_copy;
	int i;

	if (!kgc_tables_find(&heap->tables[region->state], &heap->space.layout, region->offset,
			     &table))
		return;
	copier->limit = limit_for(copier, region, from);
	can_copy = kgc_space_used(&heap->space) <= copier->limit;
	for (i = 0; i < PREFETCH_WORDS; i++)
		prefetch_word(region, word + step * i);
	for (; words--; word += step) {
		unsigned long bits = region->valid[word];

		prefetch_word(region, word + step * PREFETCH_WORDS);
		while (bits) {
			unsigned long bit = step > 0 ? __ffs(bits) : __fls(bits);
			unsigned long at = word * BITMAP_WORD_BYTES + bit * KGC_WORD_BYTES;

			bits ^= BIT(bit);
			entry = entry ? entry + step : kgc_table_entry(&table, at);
			if (READ_ONCE(*entry))
				continue;
			/* One failure stands for the range, since finding that out can be slow. */
			can_copy = can_copy && copy_object(copier, region, at, entry, gen, &tally);
			if (!can_copy)
				tally.stayed += forward_to_self(heap, region, at, entry);
		}
	}
	if (tally.stayed)
		WRITE_ONCE(region->held, true);
	kgc_count(heap, add, objects_copied, tally.objects);
	kgc_count(heap, add, bytes_copied, tally.bytes);
	kgc_count(heap, add, objects_self_forwarded, tally.stayed);
	kgc_count(heap, add, copy_failures, tally.stayed);
}
