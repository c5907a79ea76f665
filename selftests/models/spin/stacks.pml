/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A registered stack that moves between two threads during the handshakes that
 * take roots. The only pointer to an object goes back and forth between the stack
 * and the thread that has entered it, and every pass must find it. Passes never
 * end, and the kernel may answer for a thread, so a thread can miss whole passes.
 * Thread 1 may exit without leaving the stack.
 *
 * Rules: ASKING ASKING_AGAIN ARMED_CHECK SCANNING_ENTERED SCANNING_THE_REST
 * Rules: WAITING_FOR_SCAN STAMP_AFTER_SNAPSHOT ENTERING_FIRST WIDENING_FIRST
 */
#define NOBODY		2
#define ON_STACK	2

byte pointer = ON_STACK;	/* or with the thread of that number */
bool is_used = true;		/* the part of the stack where it would lie */
byte user = NOBODY;		/* the program's own lock on the stack */
bool entered[2], busy[2], gone[2];

bool in_pass, found;
bool scanned, scanning;		/* the stack, in this pass */
bool owed[2], armed[2];
bool asks[2];			/* KGC_THREAD_ASK_STACK */
bool asked[2];			/* since the thread's sequence last changed */

inline scan_stack()
{
	found = found || is_used && pointer == ON_STACK;
	scanned = true
}

inline take_roots(t)
{
	found = found || pointer == t;
#ifndef WITHOUT_SCANNING_ENTERED
	if
	:: entered[t] && !gone[t] -> scan_stack()
	:: else
	fi;
#endif
	owed[t] = false
}

inline sync()
{
	if
	:: owed[me] -> take_roots(me)
	:: else
	fi;
#ifndef WITHOUT_ASKING
	asks[me] = in_pass;
#endif
#ifndef WITHOUT_ASKING_AGAIN
	asked[me] = false;
#endif
	armed[me] = false
}

inline begin_synced()
{
#ifdef WITHOUT_ARMED_CHECK
	busy[me] = true
#else
	d_step {
		if
		:: armed[me] -> sync()
		:: else
		fi;
		busy[me] = true
	}
#endif
}

/* KGC_IOC_STACK_ENTER */
inline ask()
{
	d_step {
#ifndef WITHOUT_WAITING_FOR_SCAN
		!scanning;
#endif
		if
		:: armed[me] -> sync()
		:: else
		fi;
		if
		:: in_pass && !scanned -> scan_stack()
		:: else
		fi
	}
}

proctype thread(byte me)
{
	do
	:: d_step { armed[me] -> sync() }
	:: d_step { user == NOBODY -> user = me }
#ifdef WITHOUT_ENTERING_FIRST
		pointer = (pointer == ON_STACK -> me : pointer);
#endif
		do
		:: begin_synced();
		   if
		   :: d_step { asks[me] && !asked[me] -> asked[me] = true; busy[me] = false }
		      ask()
		   :: else -> break
		   fi
		od;
		atomic { entered[me] = true; busy[me] = false; asked[me] = false }
		do
		:: d_step { pointer == ON_STACK -> pointer = me }
#ifdef WITHOUT_WIDENING_FIRST
		:: d_step { pointer == me -> pointer = ON_STACK }; is_used = true
#else
		:: d_step { pointer == me -> is_used = true }; pointer = ON_STACK
#endif
		:: d_step { pointer != ON_STACK -> is_used = false }
		:: d_step { armed[me] -> sync() }
		:: atomic {
			me == 1 && pointer != me ->
			gone[me] = true;
			user = NOBODY;
			goto exited
		}
		:: break
		od;
		skip;
		begin_synced();
		d_step { entered[me] = false; busy[me] = false }
		user = NOBODY
	od;
exited:	skip
}

inline try_snapshot(t)
{
	if
	:: take_roots(t)
#ifdef WITHOUT_STAMP_AFTER_SNAPSHOT
	:: !gone[t] -> scanned = scanned || entered[t]
#else
	:: true		/* it ran meanwhile, so the scan may have missed the pointer */
#endif
	fi
}

init
{
	atomic { run thread(0); run thread(1) }
	do
	:: d_step {
		in_pass = true;
		found = false;
		scanned = false;
		owed[0] = true;
		owed[1] = true;
		armed[0] = true;
		armed[1] = true
	   }
	   do
	   :: atomic { owed[0] && !busy[0] -> try_snapshot(0) }
	   :: atomic { owed[1] && !busy[1] -> try_snapshot(1) }
	   :: !owed[0] && !owed[1] -> break
	   od;
	   skip;
#ifndef WITHOUT_SCANNING_THE_REST
	   d_step { scanning = !scanned; scanned = true }
	   d_step { found = found || scanning && is_used && pointer == ON_STACK; scanning = false }
#endif
	   assert(found);
	   d_step { in_pass = false; armed[0] = true; armed[1] = true }
	od
}
