// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * module/os/pressure.h for a process, which reclaim never calls.
 */
#include "os/pressure.h"

int kgc_pressure_watch(struct kgc_owner *owner, bool (*ask)(void *arg), void *arg)
{
	return 0;
}

bool kgc_pressure_is_pending(struct kgc_owner *owner)
{
	return false;
}

void kgc_pressure_answer(struct kgc_owner *owner, u64 rest_ns)
{
}

gfp_t kgc_pressure_gfp(gfp_t gfp)
{
	return gfp;
}
