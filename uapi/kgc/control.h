/* SPDX-License-Identifier: MIT */
/*
 * Steering the collector and asking what it has done. A program needs none of it.
 */
#ifndef KGC_CONTROL_H
#define KGC_CONTROL_H

#include "device.h"

/**
 * kgc_collect() - run a full cycle that starts after the call, and wait for it
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_collect(void)
{
	return kgc__call_plain(KGC_IOC_COLLECT, 0);
}

/**
 * kgc_collect_minor() - the same for the young generation alone
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_collect_minor(void)
{
	return kgc__call_plain(KGC_IOC_COLLECT, KGC_COLLECT_MINOR);
}

/**
 * kgc_trim() - compact the heap tightly and return its free pages, now
 *
 * An idle heap does this by itself within seconds.
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_trim(void)
{
	return kgc__call_plain(KGC_IOC_COLLECT, KGC_COLLECT_TRIM);
}

/**
 * kgc_set_soft_limit() - say how large the heap should be at most
 * @bytes: The collector works harder to stay below this, but refuses no
 *	allocation for it. 0 removes the limit.
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_set_soft_limit(size_t bytes)
{
	struct kgc_ioc_soft_limit arg = { 0, 0, bytes };

	return kgc__call(KGC_IOC_SOFT_LIMIT, &arg, sizeof(arg));
}

/* In C++ the function hides the struct's bare name, as stat() does. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"

/**
 * kgc_stats() - read the heap's counters
 * @stats: Filled in.
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_stats(struct kgc_stats *stats)
{
	memset(stats, 0, sizeof(*stats));
	return kgc__call(KGC_IOC_STATS, stats, sizeof(*stats));
}

#pragma GCC diagnostic pop

#endif /* KGC_CONTROL_H */
