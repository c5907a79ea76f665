/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Any user can cause kgc's messages, so they are limited, and are never warnings.
 */
#ifndef KGC_OS_LOG_H
#define KGC_OS_LOG_H

#include <linux/ratelimit.h>

static inline bool kgc_may_log(void)
{
	/* Without the flag, the count of dropped messages would be logged as a warning. */
	static struct ratelimit_state limit =
		RATELIMIT_STATE_INIT_FLAGS(limit, DEFAULT_RATELIMIT_INTERVAL,
					   DEFAULT_RATELIMIT_BURST, RATELIMIT_MSG_ON_RELEASE);

	return __ratelimit(&limit);
}

#endif /* KGC_OS_LOG_H */
