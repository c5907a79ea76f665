/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's small text files, and a cgroup to run a child in.
 */
#ifndef SELFTESTS_FILES_H
#define SELFTESTS_FILES_H

#include "support.h"

#define TEST_CGROUP	"/sys/fs/cgroup/kgc-test"

/* Returns whether the kernel took it. */
bool write_text(const char *path, const char *text);
bool write_number(const char *path, long number);

/* Leaves @text empty if the file cannot be read. */
void read_text(const char *path, char *text, size_t size);
/* The number on the line that starts with @key and a blank; with NULL, on the first. */
long read_number(const char *path, const char *key);

#endif /* SELFTESTS_FILES_H */
