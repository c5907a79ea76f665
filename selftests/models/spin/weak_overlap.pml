/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A weak slot within and across the generations, under the cycles of overlap.pml.
 *
 * Rules: STRONG_YOUNG_TO_OLD REVISITING_WEAK REMEMBERING_WEAK HEALING_WEAK
 */
#define THREADS		1
#define OBJECTS		3
#define WRITES		1
#define WEAK_HOLDER	2
#define COLOURS
#define CONVERSION

#include "cycle/collector.pml"

init
{
	atomic {
		slot[1] = 2;
		slot[2] = 3;
		start_with_any_ages()
	}
	run_forever()
}
