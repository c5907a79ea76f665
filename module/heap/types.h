/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Object layouts: the kernel's checked, private copies. They are interned by
 * content, never change, and last as long as the heap.
 */
#ifndef KGC_HEAP_TYPES_H
#define KGC_HEAP_TYPES_H

#include <linux/hashtable.h>
#include <linux/minmax.h>
#include <linux/mutex.h>
#include <linux/nospec.h>

#include "heap/object.h"

#define KGC_TYPE_PAGE		256

/**
 * struct kgc_type_info - one layout
 * @refs: A bit for each word that is a slot, if all are strong, untagged and among
 *	the first 64 words of the fixed part. Otherwise 0.
 * @fixed_bytes: The size of the part before the tail.
 * @element_bytes: The size of an element of the tail, or 0.
 * @nr_runs: The length of @runs.
 * @nr_fixed_runs: How many of them come before the tail.
 * @id: Its number in headers.
 * @flags: The &enum kgc_type_flags that are part of a layout.
 * @fields: NULL, or printable text such as "0=left,8=right".
 * @link: Among the types with the same hash.
 * @name: Printable, and padded with zeroes.
 * @runs: Sorted, disjoint, and each within the fixed part or the first element.
 */
struct kgc_type_info {
	u64 refs;
	u32 fixed_bytes;
	u32 element_bytes;
	u32 nr_runs;
	u32 nr_fixed_runs;
	u32 id;
	u32 flags;
	char *fields;
	struct hlist_node link;
	char name[KGC_TYPE_NAME_BYTES];
	struct kgc_slot_run runs[];
};

/**
 * struct kgc_types - a heap's layouts
 * @pages: By number, %KGC_TYPE_PAGE to a page. Read without the lock.
 * @lock: Serialises additions.
 * @count: The highest number so far.
 * @flags: Those that any type has. Read without the lock.
 * @has_values: Some type has tagged slots.
 * @by_content: For interning.
 */
struct kgc_types {
	struct kgc_type_info **pages[(KGC_MAX_TYPES + 1) / KGC_TYPE_PAGE];
	struct mutex lock;	/* see above */
	u32 count;
	u32 flags;
	bool has_values;
	DECLARE_HASHTABLE(by_content, 9);
};

void kgc_types_init(struct kgc_types *types);
void kgc_types_destroy(struct kgc_types *types);

/* Sets @arg->id. @runs and @fields are the kernel's copies, and the first is reordered. */
int kgc_types_add(struct kgc_types *types, struct kgc_ioc_type *arg, struct kgc_slot_run *runs,
		  const char *fields);

/* Gives @to, which is empty and private, the same types under the same numbers. */
int kgc_types_copy(struct kgc_types *to, const struct kgc_types *from);

/* For any @id. */
static inline const struct kgc_type_info *kgc_types_get(const struct kgc_types *types, u32 id)
{
	struct kgc_type_info **page;

	if (id > KGC_MAX_TYPES)
		return NULL;
	id = array_index_nospec(id, KGC_MAX_TYPES + 1);
	/* The address dependencies pair with the releases in publish_type(). Litmus: type_table. */
	page = READ_ONCE(types->pages[id / KGC_TYPE_PAGE]);
	return page ? READ_ONCE(page[id % KGC_TYPE_PAGE]) : NULL;
}

/* Whether the type that @header names has @flag. Most heaps have no such type. */
static inline bool kgc_types_say(const struct kgc_types *types, u64 header, u32 flag)
{
	const struct kgc_type_info *type;

	if (likely(!(READ_ONCE(types->flags) & flag)))
		return false;
	type = kgc_types_get(types, kgc_header_type(header));
	return type && (type->flags & flag);
}

bool kgc_type_allows(const struct kgc_type_info *type, size_t payload);

/* The kind of the slot at byte @at of an object, or 0 if that word is data. */
u32 kgc_type_kind_at(const struct kgc_type_info *type, size_t at);

/*
 * Calls @fn for each stretch [start, end) of slots within the bytes [@from, @to)
 * of a payload. All four are multiples of 8.
 */
static __always_inline void kgc_type_visit(const struct kgc_type_info *type, size_t from,
					   size_t to, void *arg,
					   void (*fn)(void *arg, size_t start, size_t end,
						      u32 kind))
{
	const struct kgc_slot_run *tail = type->runs + type->nr_fixed_runs;
	const struct kgc_slot_run *last = type->runs + type->nr_runs;
	const struct kgc_slot_run *run = type->runs;
	size_t shift = 0;

	while (run < last) {
		size_t start = run->offset + shift;
		size_t end = start + (size_t)run->count * KGC_WORD_BYTES;

		if (start >= to)
			return;
		/* An array of slots is one stretch, however long. */
		if (run >= tail && end - start == type->element_bytes)
			end = to;
		if (end > from)
			fn(arg, max(start, from), min(end, to), run->kind);
		if (end >= to)
			return;
		if (++run == last && tail < last) {
			run = tail;
			shift += type->element_bytes;
			if (from > type->fixed_bytes + shift)
				shift = rounddown(from - type->fixed_bytes, type->element_bytes);
		}
	}
}

#endif /* KGC_HEAP_TYPES_H */
