/* SPDX-License-Identifier: MIT */
/*
 * What all threads and shared objects of a process have in common, and its lock-free lists.
 */
#ifndef KGC_COMMON_H
#define KGC_COMMON_H

#include "device.h"

/* Returns 0 or a negative errno, after which kgc__common() may be used. */
KGC__FAST int kgc__attach_common(void)
{
	int err = kgc_attach();

	/* A module that is older than this header has none. */
	return err ? err : KGC__LIKELY(kgc__self->common) ? 0 : -EOPNOTSUPP;
}

KGC__FAST struct kgc_common *kgc__common(void)
{
	return (struct kgc_common *)(uintptr_t)kgc__self->common;
}

/* Fully ordered. With the count, a node that has left and come back does not fool it. */
KGC__FAST bool kgc__replace_head(struct kgc_free_list *list, uint64_t head, uint64_t changes,
				 uint64_t next)
{
#ifdef __x86_64__
	bool done;

	/* The builtin is a library call unless the program is built for a newer CPU. */
	__asm__ __volatile__("lock cmpxchg16b %1"
			     : "=@ccz"(done), "+m"(*(volatile __int128_t *)(void *)list),
			       "+a"(head),
			       "+d"(changes)
			     : "b"(next), "c"(changes + 1) : "memory");
	return done;
#else
	return __sync_bool_compare_and_swap((__uint128_t *)(void *)list,
					    (__uint128_t)changes << 64 | head,
					    (__uint128_t)(changes + 1) << 64 | next);
#endif
}

/* Adds the nodes from @first to @last, which are linked already. */
KGC__FAST void kgc__push(struct kgc_free_list *list, uint64_t first, uint64_t last)
{
	uint64_t head, changes;

	do {
		changes = KGC__READ(list->changes);
		head = KGC__READ(list->head);
		KGC__WRITE(kgc__cell_at(last)->word, head);
	} while (!kgc__replace_head(list, head, changes, first));
}

/* Adds @count nodes that lie @stride apart. */
static inline void kgc__push_array(struct kgc_free_list *list, uint64_t first, size_t count,
				   size_t stride)
{
	uint64_t node;

	for (node = first; --count; node += stride)
		KGC__WRITE(kgc__cell_at(node)->word, node + stride);
	kgc__push(list, first, node);
}

/* Returns 0 if there is none. A node's memory is never freed, so a stale read does no harm. */
KGC__FAST uint64_t kgc__pop(struct kgc_free_list *list)
{
	uint64_t head, changes;

	do {
		/* The link must be read after the count that vouches for it. Litmus: free_list. */
		changes = __atomic_load_n(&list->changes, __ATOMIC_ACQUIRE);
		head = KGC__READ(list->head);
	} while (head &&
		 !kgc__replace_head(list, head, changes, KGC__READ(kgc__cell_at(head)->word)));
	return head;
}

#endif /* KGC_COMMON_H */
