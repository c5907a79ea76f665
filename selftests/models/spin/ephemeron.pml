/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An ephemeron, its key and its value, each of any generation, under the cycles of
 * overlap.pml. The key and the value lie on different cards.
 *
 * Rules: WAKING_WAITERS CLEARING_WAITERS RELEASING_YOUNG_WAITERS DROPPING_KEYLESS_VALUE
 */
#define THREADS		1
#define OBJECTS		4
#define WRITES		0
#define EPHEMERON	2
#define CONVERSION

#include "cycle/collector.pml"

init
{
	atomic {
		slot[1] = 2;
		slot[KEY] = 3;
		slot[2] = 4;
		start_with_any_ages()
	}
	run_forever()
}
