/* SPDX-License-Identifier: MIT */
/*
 * Running the destructors of dead objects. Such an object is watched on a queue that only this
 * file drains, and its last word, which follows the class's own, says how to destroy it.
 */
#ifndef KGC_DESTRUCTORS_HPP
#define KGC_DESTRUCTORS_HPP

#include "failure.hpp"
#include "finalize.h"
#include "object.h"

namespace kgc {
namespace detail {

using destructor = void (*)(void *object) noexcept;

inline destructor &destructor_of(void *object) noexcept
{
	return static_cast<destructor *>(object)[kgc_size(object) / sizeof(destructor) - 1];
}

/* The queue's number, mixed with the heap's lineage so that a child with a new heap makes its own. */
inline uint64_t destructor_queue;

/* Returns 0 if this heap has no queue yet. */
inline int queue_in(uint64_t word) noexcept
{
	word ^= kgc__common()->lineage;
	return word >> 32 ? 0 : static_cast<int>(word);
}

inline int open_destructor_queue() noexcept
{
	uint64_t seen = KGC__READ(destructor_queue);
	int queue = queue_in(seen);

	if (queue)
		return queue;
	queue = kgc_queue_create(-1);
	if (queue < 0 ||
	    __atomic_compare_exchange_n(&destructor_queue, &seen,
					kgc__common()->lineage ^ static_cast<uint64_t>(queue), false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		return queue;
	kgc_queue_destroy(queue);
	return queue_in(seen);
}

/* If the object cannot be watched, it is destroyed at once and this throws. */
inline void destroy_when_dead(void *object, destructor destroy)
{
	int queue = open_destructor_queue();
	int err;

	destructor_of(object) = destroy;
	err = queue < 0 ? queue : kgc_queue_watch(queue, object);
	if (err) {
		destroy(object);
		fail(err);
	}
}

/* A destructor may itself make objects. That does not nest, or the stack would have no bound. */
[[gnu::noinline]] inline size_t destroy_batch() noexcept
{
	static thread_local bool running;
	int count, queue = kgc_attach() ? 0 : queue_in(KGC__READ(destructor_queue));
	void *dead[KGC_THREAD_HANDED];

	if (running || !queue)
		return 0;
	count = kgc_queue_take(queue, dead, KGC_THREAD_HANDED);
	if (count <= 0)
		return 0;
	running = true;
	for (int i = 0; i < count; i++)
		destructor_of(dead[i])(dead[i]);
	running = false;
	return static_cast<size_t>(count);
}

} /* namespace detail */

/* Destroys the objects that cycles have found dead so far, and returns their number. */
inline size_t run_destructors() noexcept
{
	size_t total = 0;

	while (size_t count = detail::destroy_batch())
		total += count;
	return total;
}

} /* namespace kgc */

#endif /* KGC_DESTRUCTORS_HPP */
