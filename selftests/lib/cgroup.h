/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the kernel says of a process's memory, in /proc and in cgroup2. These abort
 * on any failure.
 */
#ifndef SELFTESTS_CGROUP_H
#define SELFTESTS_CGROUP_H

#include "support.h"

/* Reads the start of a file as a string. Only this one returns, with false, if it cannot. */
bool read_text(const char *path, char *text, size_t size);

/* The number after @label at the start of a line; "" for a file of one number. */
uint64_t read_number(const char *path, const char *label);

/* One line of this process's smaps_rollup, such as "Rss:". */
size_t mapped_bytes(const char *label);
void write_number(const char *path, uint64_t number);

/* The first of a process's collector threads. */
pid_t find_driver(pid_t owner);

/* The sum of read_number() on @file in /proc/PID/ over this process's collector threads. */
uint64_t read_workers(const char *file, const char *label);

/* Whether this is a guest of kgc-vm, whose cgroups and module parameters may be changed. */
bool is_guest(void);

/* Cgroups are named by their path below the root. */
void cgroup_create(const char *name);
void cgroup_enter(const char *name);
uint64_t cgroup_read(const char *name, const char *file, const char *label);
void cgroup_write(const char *name, const char *file, uint64_t number);

/* Kills whatever is left inside. */
void cgroup_remove(const char *name);

/* Anonymous memory, every page of it touched. */
void *occupy(size_t bytes);

#endif /* SELFTESTS_CGROUP_H */
