// SPDX-License-Identifier: GPL-2.0
/*
 * KGC_OPTIONS. Whatever the parser accepts must be within the kernel's limits.
 */
#include <kgc/options.h>

#include "fuzz.h"

int fuzz_one(const uint8_t *bytes, size_t size)
{
	char *text = strndup((const char *)bytes, size);
	struct kgc__options options = {};
	int err = kgc__parse_options(text, &options);
	struct kgc_ioc_init init = options.init;

	free(text);
	REQUIRE(!err || err == -EINVAL);
	if (err)
		return 0;
	if (init.flags & KGC_INIT_MAX_PERCENT)
		REQUIRE(init.max_bytes >= 1 && init.max_bytes <= 100);
	else
		REQUIRE(!init.max_bytes || init.max_bytes >= KGC_MIN_HEAP_BYTES);
	REQUIRE(init.max_bytes <= KGC_MAX_HEAP_BYTES && init.soft_limit <= KGC_MAX_HEAP_BYTES);
	REQUIRE(init.min_bytes <= KGC_MAX_HEAP_BYTES);
	REQUIRE(init.workers <= KGC_MAX_WORKERS);
	REQUIRE(!(init.flags & ~(KGC_INIT_VERIFY | KGC_INIT_LOG | KGC_INIT_NO_IDLE_TRIM |
				 KGC_INIT_MAX_PERCENT)));
	return 0;
}
