/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A weak slot within and across the generations, under the cycles of overlap.pml.
 *
 * Rules: STRONG_YOUNG_TO_OLD REVISITING_WEAK REMEMBERING_WEAK HEALING_WEAK
 */
#define THREADS		1
#define OBJECTS		3
#define WRITES		1
#define WEAK		(1 << 2)
#define COLOURS
#define CONVERSION

#include "cycle/collector.pml"

init
{
	start_with_chain();
	do
	:: choose_any_cycle(); cycle()
	od
}
