// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ktime.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

#include "control/idle.h"

/* One tick without a write may be chance, so it takes two. */
#define QUIET_TICKS	2

/* The ticks without a cycle after which a heap that is still written is tidied. */
#define MIN_PATIENCE	4U
#define MAX_PATIENCE	64U

/* Tidying takes at most this share of a CPU when the program has paused, and when it has not. */
#define QUIET_SHARE	4
#define TRICKLE_SHARE	50

/* And this share when reclaim keeps asking a heap that has nothing to give. */
#define FRUITLESS_SHARE	8

/* Tidying has paid if it freed this share. */
#define PAYING_SHARE	8

/* For reclaim it is enough to free this share and a region. */
#define RELIEF_SHARE	32
#define RELIEF_BYTES	SZ_256K

void kgc_idle_init(struct kgc_idle *idle)
{
	*idle = (struct kgc_idle){ .patience = MIN_PATIENCE };
}

static bool can_afford(const struct kgc_idle *idle, unsigned int share)
{
	return (u64)idle->rested * KGC_TICK_SECONDS * NSEC_PER_SEC >= idle->cost_ns * share;
}

bool kgc_idle_tick(struct kgc_idle *idle, bool wrote)
{
	idle->quiet = wrote ? 0 : idle->quiet + 1;
	idle->calm++;
	idle->rested++;
	return (min(idle->quiet, idle->calm) >= QUIET_TICKS && can_afford(idle, QUIET_SHARE)) ||
	       (idle->calm >= idle->patience && can_afford(idle, TRICKLE_SHARE));
}

void kgc_idle_note_tidy(struct kgc_idle *idle, size_t before, size_t after, u64 ns)
{
	bool paid = after < before - before / PAYING_SHARE;

	/* A steady trickle soon stops paying, so it does not commit and return in turn. */
	idle->patience = paid || idle->quiet ? MIN_PATIENCE : min(2 * idle->patience, MAX_PATIENCE);
	idle->untidy = false;
	idle->rested = 0;
	idle->cost_ns = ns;
}

/* Reclaim asks as its last resort, so it may ask again at once for as long as that pays. */
u64 kgc_idle_rest_ns(const struct kgc_idle *idle, size_t before, size_t after)
{
	if (before > after + after / RELIEF_SHARE + RELIEF_BYTES)
		return 0;
	return max_t(u64, KGC_TICK_SECONDS * NSEC_PER_SEC, idle->cost_ns * FRUITLESS_SHARE);
}
