/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Cards and colours over an endless run of minor and full cycles: no young object
 * is missed, and no reference goes unhealed through two flips.
 *
 * Rules: LATE_SWAP STORE_DIRTYING MARKER_DIRTYING DIRTYING_LOST_HEAL PROMOTION_DIRTYING
 */
#define THREADS		1
#define OBJECTS		3
#define WRITES		3
#define COLOURS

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
