/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The XArray, as a radix tree. Readers take no lock, and in place of RCU no node
 * is freed before xa_destroy().
 */
#ifndef KGC_SHIM_XARRAY_H
#define KGC_SHIM_XARRAY_H

#include "lock.h"

#define XA_FLAGS_ALLOC		0U
#define XA_FLAGS_ALLOC1		1U
#define XA_FLAGS_ACCOUNT	0U
#define XA_PRESENT		0U

struct xarray {
	spinlock_t lock;	/* for writers */
	unsigned int first_id;
	struct xa_node *root;
};

struct xa_limit {
	u32 max;
	u32 min;
};

#define XA_LIMIT(low, high)	((struct xa_limit){ .min = (low), .max = (high) })

#define xa_init_flags(xa, flags) \
	((void)(*(xa) = (struct xarray){ .first_id = (flags) & XA_FLAGS_ALLOC1 }))
#define xa_init(xa)		xa_init_flags(xa, 0)
#define xa_lock(xa)		spin_lock(&(xa)->lock)
#define xa_unlock(xa)		spin_unlock(&(xa)->lock)

#define xa_mk_value(value)	((void *)((unsigned long)(value) << 1 | 1))
#define xa_to_value(entry)	((unsigned long)(entry) >> 1)
#define xa_is_value(entry)	((unsigned long)(entry) & 1)
#define xa_is_err(entry)	(xa_err(entry) != 0)

static inline int xa_err(void *entry)
{
	return ((long)entry & 3) == 2 && (long)entry < 0 ? (long)entry >> 2 : 0;
}

void *xa_load(struct xarray *xa, unsigned long index);
void *xa_find(struct xarray *xa, unsigned long *index, unsigned long last, unsigned int filter);
void *xa_find_after(struct xarray *xa, unsigned long *index, unsigned long last,
		    unsigned int filter);
bool xa_empty(const struct xarray *xa);
void xa_destroy(struct xarray *xa);

/* These expect the lock. */
void *__xa_store(struct xarray *xa, unsigned long index, void *entry, gfp_t flags);
int __xa_insert(struct xarray *xa, unsigned long index, void *entry, gfp_t flags);
int __xa_alloc(struct xarray *xa, u32 *id, void *entry, struct xa_limit limit, gfp_t flags);
#define __xa_erase(xa, index)	__xa_store(xa, index, NULL, 0)

#define SHIM_XA_LOCKED(function, xa, ...) ({			\
	struct xarray *xa__ = (xa);				\
	typeof(function(xa__, __VA_ARGS__)) result__;		\
								\
	xa_lock(xa__);						\
	result__ = function(xa__, __VA_ARGS__);			\
	xa_unlock(xa__);					\
	result__;						\
})

#define xa_store(xa, ...)	SHIM_XA_LOCKED(__xa_store, xa, __VA_ARGS__)
#define xa_insert(xa, ...)	SHIM_XA_LOCKED(__xa_insert, xa, __VA_ARGS__)
#define xa_alloc(xa, ...)	SHIM_XA_LOCKED(__xa_alloc, xa, __VA_ARGS__)
#define xa_erase(xa, index)	xa_store(xa, index, NULL, 0)

#define xa_for_each_range(xa, index, entry, first, last)			\
	for (index = (first), entry = xa_find(xa, &(index), last, XA_PRESENT); entry;	\
	     entry = xa_find_after(xa, &(index), last, XA_PRESENT))
#define xa_for_each_start(xa, index, entry, first) \
	xa_for_each_range(xa, index, entry, first, ULONG_MAX)
#define xa_for_each(xa, index, entry)	xa_for_each_start(xa, index, entry, 0)

#endif /* KGC_SHIM_XARRAY_H */
