/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A process in a cgroup of its own, whose memory is printed over time. Each line of
 * output is a name, then numbers; driver/memory.py reads them.
 */
#ifndef BENCH_SAMPLER_H
#define BENCH_SAMPLER_H

#include "lib/support.h"

/* Forks. Returns true in the child, which is the subject. */
bool start_subject(void);
void end_subject(void);

/* Since start_subject(). */
double seconds(void);

/* Bytes charged to the subject's cgroup, less its page cache. */
size_t subject_memory(void);

#endif /* BENCH_SAMPLER_H */
