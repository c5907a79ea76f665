/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What every benchmark program shares: NAME=NUMBER arguments, the timed section,
 * threads, and one line of JSON. java/Harness.java does the same for the JVM.
 */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define MIB	(1024L * 1024)

/* In this order: bench_args(), each bench_arg(), bench_create_heap(). */
void bench_args(int argc, char **argv);
long bench_arg(const char *name, long fallback, long least, long most);
void bench_create_heap(long default_mib);

/* Puts @option before those in KGC_OPTIONS. */
void bench_add_option(const char *option);

/* How many repetitions of warm-up precede @timed ones. */
long bench_warmup(long timed);

void bench_start(void);
void bench_stop(void);

/* Runs @fn in @threads threads, of which the caller is number 0, and waits. */
void bench_parallel(long threads, void (*fn)(long index));

/* Zeroed memory outside the heap under test, with its pages present. */
void *bench_table(size_t count, size_t size);

/* Sorts the samples. */
double bench_median(float *samples, size_t count);

void bench_report(const char *name, double value);
void bench_report_latency(float *samples_ns, size_t count);

/* Prints the line. Every peer must arrive at the same @checksum. */
int bench_finish(uint64_t allocations, uint64_t checksum);

__attribute__((noreturn)) void bench_fail(const char *what);

static inline void bench_check(int holds, const char *otherwise)
{
	if (__builtin_expect(!holds, 0))
		bench_fail(otherwise);
}

static inline int64_t bench_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static inline int64_t bench_now_ns(void)
{
	return bench_clock_ns(CLOCK_MONOTONIC);
}

/* A bijection whose values at 1, 2, 3... serve as random numbers. */
static inline uint64_t bench_mix(uint64_t x)
{
	x *= 0x9e3779b97f4a7c15;
	x ^= x >> 32;
	x *= 0xd6e8feb86659fd93;
	return x ^ x >> 32;
}

/* Maps the top half of @random to [0, @bound), for a @bound under 2^31. */
static inline long bench_below(uint64_t random, long bound)
{
	return (random >> 32) * bound >> 32;
}

#endif
