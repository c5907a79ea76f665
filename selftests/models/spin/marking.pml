/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The handshakes of one cycle, minor or full, against two threads whose stores
 * race with each other and with the marker.
 *
 * Rules: SETTLING LOGGING_OVERWRITTEN LOGGING_STORED FRESH_OBJECTS_LIVE QUIET_ROUND
 * Rules: DUE_LOGS MAKING_BY_STORES
 */
#define THREADS		2
#define OBJECTS		3
#define WRITES		3
#define READING_WHILE_WAITING

#include "cycle/collector.pml"

init
{
	atomic {
		slot[1] = 2;
		young = ONE(2);
		if
		:: slot[2] = 3; young = young | ONE(3)
		:: true
		fi;
		if
		:: is_full = true
		:: true
		fi;
		start()
	}
	cycle()
}
