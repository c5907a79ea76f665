/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two threads load and store a weak slot while marking ends.
 *
 * Rules: LOGGING_WEAK_LOADS ASKING REVIVAL_ROUND CLEARING_FIRST REREADING_WEAK
 */
#define THREADS		2
#define OBJECTS		3
#define WRITES		2
#define WEAK_HOLDER	2
#define SURVEYING

#include "cycle/collector.pml"

init
{
	atomic {
		slot[1] = 2;
		slot[2] = 3;
		young = ONE(2) | ONE(3);
		start()
	}
	cycle()
}
