/* SPDX-License-Identifier: MIT */
/*
 * Worker processes, which share the heap and the listening socket with their supervisor.
 */
#ifndef CACHE_WORKERS_H
#define CACHE_WORKERS_H

#define MAX_WORKERS	1024

/* Returns only in a worker. The caller keeps @count of them running, and they end with it. */
void become_worker(int count);

#endif /* CACHE_WORKERS_H */
