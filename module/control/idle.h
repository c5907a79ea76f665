/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * When to tidy a heap that allocation no longer collects: soon once the program
 * has stopped writing, and now and then while it only trickles. Like the policy,
 * this deals in numbers only.
 */
#ifndef KGC_CONTROL_IDLE_H
#define KGC_CONTROL_IDLE_H

#include <linux/types.h>

#define KGC_TICK_SECONDS	1

/**
 * struct kgc_idle - how quiet the program has been, in ticks
 * @untidy: It has written since the heap was last tidied.
 * @quiet: Since it last wrote.
 * @calm: Since the last cycle.
 * @rested: Since the heap was last tidied.
 * @patience: How much calm is enough, while it goes on writing.
 * @cost_ns: How long the last tidying took.
 */
struct kgc_idle {
	bool untidy;
	unsigned int quiet;
	unsigned int calm;
	unsigned int rested;
	unsigned int patience;
	u64 cost_ns;
};

void kgc_idle_init(struct kgc_idle *idle);

/* Returns whether to tidy now. */
bool kgc_idle_tick(struct kgc_idle *idle, bool wrote);

/* It took the memory that cycles left in use from @before to @after. */
void kgc_idle_note_tidy(struct kgc_idle *idle, size_t before, size_t after, u64 ns);

/* How long reclaim should leave alone a heap that it has had tidied from @before to @after. */
u64 kgc_idle_rest_ns(const struct kgc_idle *idle, size_t before, size_t after);

static inline void kgc_idle_note_cycle(struct kgc_idle *idle)
{
	idle->calm = 0;
}

static inline bool kgc_idle_is_tidy(const struct kgc_idle *idle)
{
	return !idle->untidy;
}

/* Ticks resume. */
static inline void kgc_idle_wake(struct kgc_idle *idle)
{
	idle->untidy = true;
	idle->quiet = 0;
}

#endif /* KGC_CONTROL_IDLE_H */
