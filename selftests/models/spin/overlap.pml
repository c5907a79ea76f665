/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Minor cycles during old marking. A full cycle may convert at any moment, any
 * number of minor cycles follow, and any later full cycle may convert again.
 *
 * Rules: CARDS_ON_CONVERSION ROUND_AFTER_CONVERSION LOGGING_BETWEEN_CYCLES
 * Rules: KEEPING_OLD_ENTRIES YOUNG_MARKING_OLD BLACK_PROMOTION
 */
#define THREADS		1
#define OBJECTS		3
#define WRITES		2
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
