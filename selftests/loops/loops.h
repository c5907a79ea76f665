/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the generated loops and their driver share.
 */
#ifndef SELFTESTS_LOOPS_H
#define SELFTESTS_LOOPS_H

#include <kgc.h>

#define MAX_ARRAYS	3
#define BOUNDS		4

#ifdef HELD
#define HOLD		KGC_HOLD
#else
#define HOLD
#endif

struct pair {
	long first, second;
};

struct triple {
	long first, second, third;
};

struct record {
	long count;
	char tag[20];
	int items[];
};

struct cell {
	KGC_REF(long) box;
};

/* Where an array comes from. */
enum source {
	LOADED,		/* The driver leaves it in roots->strong. */
	ALLOCATED,	/* The shape allocates it, and passes it to adopt(). */
	MALLOCED,	/* The driver leaves it in malloced[]. */
};

struct array {
	size_t bytes;
	bool slots;
	enum source source;
};

/**
 * struct shape - one loop
 * @name: Also that of the function which has the loop.
 * @run: Returns a sum of what the loop has read.
 * @trips: How far @hi is above @lo.
 * @width: The length of a row, or a stride.
 * @bounds: The values to try for @lo.
 * @arrays: What it works on. The unused ones have no bytes.
 */
struct shape {
	const char *name;
	unsigned long (*run)(long lo, long hi, long minus_lo, long width);
	long trips;
	long width;
	long bounds[BOUNDS];
	struct array arrays[MAX_ARRAYS];
};

struct roots {
	KGC_REF(void) strong[MAX_ARRAYS];
	KGC_WEAK(void) weak[MAX_ARRAYS];
};

extern const struct shape shapes[];
extern const size_t shape_count;

extern struct roots *roots;
extern void *malloced[MAX_ARRAYS];

/* Fills the shape's array of this @number, and starts to watch it. */
void adopt(int number, void *array);

long *new_box(long value);

/*
 * Runs a cycle, and returns how many it has run. The caller must use each array
 * afterwards. It ignores @key, but the compiler cannot know that.
 */
long step(long key);

/* Between the driver and step.S. */
void call_together(void (*function)(void));
void call_apart(void (*function)(void), uint64_t word);
void before_cycle(void);
extern void (*next_cycle)(void);
long after_cycle(void);

#endif /* SELFTESTS_LOOPS_H */
