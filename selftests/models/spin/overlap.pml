/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Minor cycles during old marking. A full cycle may convert at any moment, any
 * number of minor cycles follow beside the old marker, and any of them may be the
 * one that ends old marking.
 *
 * Rules: CARDS_ON_CONVERSION LOGGING_BETWEEN_CYCLES KEEPING_OLD_ENTRIES
 * Rules: YOUNG_MARKING_OLD BLACK_PROMOTION
 */
#define THREADS		1
#define OBJECTS		3
#define WRITES		2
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
