// SPDX-License-Identifier: GPL-2.0
#include "module.h"
#include "support.h"

void wait_for_module_unused(void)
{
	for (;;) {
		FILE *file = fopen("/sys/module/kgc/refcnt", "r");
		int users;

		CHECK(file && fscanf(file, "%d", &users) == 1);
		fclose(file);
		if (!users)
			return;
		usleep(1000);
	}
}
