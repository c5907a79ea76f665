// SPDX-License-Identifier: GPL-2.0
/*
 * Linked into the programs that test libkgc's host, with --wrap=open. They then find no
 * /dev/kgc on any machine, whatever they put in KGC_OPTIONS.
 */
#include <errno.h>
#include <string.h>

int real_open(const char *path, int flags, int mode) __asm__("__real_open");
int open_no_device(const char *path, int flags, int mode) __asm__("__wrap_open");

int open_no_device(const char *path, int flags, int mode)
{
	if (strcmp(path, "/dev/kgc"))
		return real_open(path, flags, mode);
	errno = ENOENT;
	return -1;
}
