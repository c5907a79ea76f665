/* SPDX-License-Identifier: MIT */
/*
 * Stores to a kgc::ref that may not be in the heap. C++ copies members into locals and
 * temporaries unasked. There a ref holds a plain pointer, which the scan of the stack finds and
 * which a load takes for an up-to-date slot. Anywhere else nothing would find it.
 */
#ifndef KGC_LOCAL_HPP
#define KGC_LOCAL_HPP

#include "failure.hpp"
#include "slot.h"
#include "stack.h"

namespace kgc::detail {

/* False of everything until the thread has attached. */
inline bool in_heap(const void *place) noexcept
{
	const kgc_thread_block *self = kgc__self;

	return kgc__address(place) - self->base < self->heap_bytes;
}

inline bool in_range(uint32_t id, uint64_t address) noexcept
{
	const kgc_stack_record *record = kgc__record(kgc__self, id);

	return address >= KGC__READ(record->start) && address < KGC__READ(record->end);
}

inline bool in_entered_stack(uint64_t address) noexcept
{
	const kgc_thread_block *self = kgc__self;

	for (uint32_t id : self->stacks)
		if (id && in_range(id, address))
			return true;
	for (uint32_t id = self->more_stacks; id; id = kgc__record(self, id)->next_entered)
		if (in_range(id, address))
			return true;
	return false;
}

struct extent {
	uint64_t start;
	uint64_t bytes;

	bool has(uint64_t address) const noexcept { return address - start < bytes; }
};

/* If the C library cannot tell, the answer is all of memory, so that no good store is refused. */
[[gnu::cold]] inline extent find_thread_stack() noexcept
{
	extent found = { 0, UINT64_MAX };
	int saved = errno;
	pthread_attr_t attr;
	size_t bytes;
	void *start;

	if (!kgc__pthread_getattr(pthread_self(), &attr)) {
		if (!kgc__attr_getstack(&attr, &start, &bytes))
			found = { kgc__address(start), bytes };
		pthread_attr_destroy(&attr);
	}
	errno = saved;
	return found;
}

inline bool is_local(const void *place) noexcept
{
	static thread_local extent stack;
	uint64_t address = kgc__address(place);

	if (stack.has(address) || in_entered_stack(address))
		return true;
	/* Either this is the first time, or the limit on the stack's size may have been raised. */
	stack = find_thread_stack();
	return stack.has(address);
}

[[gnu::noinline]] inline void store_elsewhere(kgc__cell *slot, const void *object) noexcept
{
	if (!kgc_attach() && in_heap(slot))
		kgc__store(slot, kgc__address(object), KGC_SLOT_REF);
	else if (!object || is_local(slot))
		slot->word = kgc__address(object);
	else
		misuse("a kgc::ref or kgc::vector is not in the heap or this thread's locals;",
		       "in globals, standard containers and exceptions, use kgc::root");
}

[[gnu::always_inline]] inline void store(kgc__cell *slot, const void *object) noexcept
{
	if (KGC__LIKELY(in_heap(slot)))
		kgc__store(slot, kgc__address(object), KGC_SLOT_REF);
	else
		store_elsewhere(slot, object);
}

} /* namespace kgc::detail */

#endif /* KGC_LOCAL_HPP */
