/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A finalizable object is rescued, queued and taken, with what it leads to.
 *
 * Rules: QUEUE_BEFORE_ROOTS MARKING_BEFORE_QUEUEING STRONG_AFTER_CLOSING
 */
#define THREADS		1
#define OBJECTS		4
#define WRITES		1
#define FINALIZABLE	2
#define WEAK_HOLDER	3

#include "cycle/collector.pml"

init
{
	atomic {
		slot[2] = 3;
		slot[3] = 4;
		start_with_any_ages()
	}
	run_forever()
}
