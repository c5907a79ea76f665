// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdio.h>
#include <stdlib.h>

void shim_warn(const char *file, int line, const char *condition)
{
	fprintf(stderr, "kgc: WARNING at %s:%d: %s\n", file, line, condition);
	abort();
}
