/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Delay points mark the windows in which the protocol must withstand anything that
 * other threads do. They compile to nothing, except that "make torture" defines
 * KGC_DELAYS to hold those windows open. The caller must be able to sleep.
 */
#ifndef KGC_OS_DELAY_H
#define KGC_OS_DELAY_H

#include <linux/delay.h>
#include <linux/ktime.h>

/* One pass in this many is delayed, at a point that is passed so often. */
enum kgc_delay_odds {
	KGC_PER_STEP = 8,
	KGC_PER_REGION = 64,
	KGC_PER_OBJECT = 4096,
};

static inline void kgc_delay_point(enum kgc_delay_odds odds)
{
#ifdef KGC_DELAYS
	u64 random = ktime_get_ns() * 0x9e3779b97f4a7c15ULL >> 32;
	unsigned long us = 1UL << (random >> 16) % 10;

	if (!(random % odds))
		usleep_range(us, us + 1);
#endif
}

#endif /* KGC_OS_DELAY_H */
