/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The machine's free memory. It stands alone, since a benchmark uses it too.
 */
#ifndef SELFTESTS_ZONES_H
#define SELFTESTS_ZONES_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* MemFree and sysinfo() leave out each CPU's own list, which may hold many megabytes. */
static inline long machine_free_bytes(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "r");
	long pages = 0, count;
	char line[256];

	if (!zones)
		err(EXIT_FAILURE, "/proc/zoneinfo");
	while (fgets(line, sizeof(line), zones))
		if (sscanf(line, " pages free %ld", &count) == 1 ||
		    sscanf(line, " count: %ld", &count) == 1)
			pages += count;
	fclose(zones);
	return pages * getpagesize();
}

#endif /* SELFTESTS_ZONES_H */
