/* SPDX-License-Identifier: MIT */
/*
 * The file that holds a saved store. It is a series of Redis commands: a SET for each key,
 * and then ECHO "end of N keys", which changes nothing but shows that the file is whole.
 */
#ifndef CACHE_DUMP_H
#define CACHE_DUMP_H

#include <stdbool.h>

/*
 * Writes the store to @fd, syncs it and closes it. Only a forked child may call this, as
 * store_walk() explains. Returns 0 or a negative errno.
 */
int dump_write(int fd);

/* Fills the store from @path, if that exists. Returns false after it has said what is wrong. */
bool dump_load(const char *path);

#endif /* CACHE_DUMP_H */
