/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hold, during which the driver copies the heap for a fork. No barrier may run meanwhile,
 * in a thread that was there or in one that attaches. While the driver is still gathering the
 * threads, one that has waited too long for another may go on, and the driver then starts over.
 *
 * Rules: REFUSING_ADOPTION ARMING_NEWCOMERS STARTING_OVER
 */
#define THREADS	2

mtype = { NONE, GATHERING, HELD };

mtype hold = NONE;
bool attached[THREADS], armed[THREADS], owed[THREADS], busy[THREADS];
bool copying;

proctype thread(byte me)
{
	d_step {
		attached[me] = true;
#ifndef WITHOUT_ARMING_NEWCOMERS
		armed[me] = hold != NONE
#endif
	}
	do
	:: d_step { !armed[me] -> busy[me] = true }
	   assert(!copying);
	   busy[me] = false
	:: armed[me] ->
	   owed[me] = false;
	   if
#ifdef WITHOUT_REFUSING_ADOPTION
	   :: d_step { !owed[me] -> armed[me] = false }
#else
	   :: d_step { !owed[me] && hold == NONE -> armed[me] = false }
#endif
	   :: d_step { hold == GATHERING -> hold = NONE }
	   :: owed[me]
	   fi
	od
}

init
{
	bool complete;

	atomic { run thread(0); run thread(1) }
	do
	:: d_step {
		hold = GATHERING;
		armed[0] = attached[0];
		armed[1] = attached[1];
		owed[0] = attached[0];
		owed[1] = attached[1]
	   }
	   do
	   :: d_step { owed[0] && !busy[0] -> owed[0] = false }
	   :: d_step { owed[1] && !busy[1] -> owed[1] = false }
	   :: !owed[0] && !owed[1] -> break
	   od;
	   skip;
	   d_step {
#ifdef WITHOUT_STARTING_OVER
		complete = true;
#else
		complete = hold == GATHERING;
#endif
		hold = (complete -> HELD : hold)
	   }
	   if
	   :: complete -> copying = true; copying = false; hold = NONE
	   :: else
	   fi
	od
}
