// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/kgc.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

#include "control/external.h"

/* What has outlasted minor cycles may double, or grow by this much, before a full one. */
#define MIN_SETTLED_GROWTH	SZ_32M

void kgc_external_init(struct kgc_external *external)
{
	spin_lock_init(&external->lock);
}

/* One thread's release may be reported before another's allocation, so the sum can be negative. */
void kgc_external_add(struct kgc_external *external, long bytes)
{
	spin_lock(&external->lock);
	bytes = clamp_t(long, external->bytes + bytes, -KGC_MAX_EXTERNAL_BYTES,
			KGC_MAX_EXTERNAL_BYTES);
	WRITE_ONCE(external->bytes, bytes);
	WRITE_ONCE(external->recent, min(external->recent, bytes));
	WRITE_ONCE(external->settled, min(external->settled, bytes));
	spin_unlock(&external->lock);
}

void kgc_external_begin_cycle(struct kgc_external *external)
{
	spin_lock(&external->lock);
	WRITE_ONCE(external->recent, external->bytes);
	spin_unlock(&external->lock);
}

void kgc_external_end_full_cycle(struct kgc_external *external)
{
	spin_lock(&external->lock);
	WRITE_ONCE(external->settled, external->recent);
	spin_unlock(&external->lock);
}

bool kgc_external_wants_full(const struct kgc_external *external)
{
	long settled = READ_ONCE(external->settled);

	return READ_ONCE(external->recent) - settled >= max_t(long, settled, MIN_SETTLED_GROWTH);
}
