/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The two ways in which a cycle makes progress whatever threads do, over an endless run of
 * cycles that may convert. A weak load may have to wait for the verdict on its target, and
 * the driver reads the SATB queue while a handshake is open. Neither may lose an object,
 * and the wait may not deadlock.
 */
#define THREADS		1
#define OBJECTS		3
#define WRITES		1
#define WEAK_HOLDER	2
#define CONVERSION
#define WITHHOLDING
#define READING_WHILE_WAITING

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
