/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Answers on a thread's behalf, instruction by instruction. One thread loads,
 * spills, uses and stores the one object, which moves in every cycle that does not
 * find it among the thread's roots. The cycles never end, so the thread can sleep
 * at any instruction until its colour is the good one again.
 *
 * The scan ignores coloured words, and the busy flag goes through a store buffer.
 *
 * Rules: BUSY_FLAG FENCE LIMIT_LAST STAYING_ARMED STILLNESS FORGETTING_QUIET
 * Rules: TAKING_BEFORE_CLEARING
 */
#define OTHER(address)	(3 - (address))

/* The heap. */
byte place = 1;
byte slot_address = 1;
bit slot_colour;
bool has_table;

/* The newest handshake. */
bit colour;
bool logging, flipping, owed;
bool all_log;

/* The thread's block and its roots. */
bit own_colour;
bool own_logging, armed;
bool locked, quiet;
bool busy, busy_buffered;
byte reg, stack, handed;
bool ran;

#define HOLDS_POINTER	(reg || stack || handed)
#define step(action)	d_step { action; ran = true }

inline take_up_state()
{
	own_colour = colour;
	own_logging = logging;
	armed = false;
#ifndef WITHOUT_FORGETTING_QUIET
	quiet = false
#endif
}

/* The flip's answer is the last, so the object can be copied at once. */
inline complete(found)
{
	if
	:: flipping && !found -> place = OTHER(place)
	:: else
	fi;
	has_table = has_table || flipping;
	flipping = false;
	owed = false
}

inline sync()
{
	d_step {
		!locked;
		if
		:: owed -> complete(HOLDS_POINTER)
		:: else
		fi;
		take_up_state();
		ran = true
	}
}

inline begin()
{
#ifndef WITHOUT_BUSY_FLAG
	step(busy_buffered = true)
#else
	skip
#endif
}

inline end_barrier()
{
	step(busy_buffered = false; busy = false)
}

inline begin_synced()
{
	do
	:: begin();
	   if
	   :: step(armed); end_barrier(); sync()
	   :: step(!armed); break
	   fi
	od;
	skip
}

inline load_slow()
{
	begin_synced();
	step(address = slot_address; stale = slot_colour != own_colour);
	if
	:: stale ->
		step(assert(has_table); address = place);
		step(slot_address = address; slot_colour = own_colour)
	:: else
	fi;
	step(reg = address; address = 0; stale = false);
	end_barrier()
}

inline load()
{
#ifdef WITHOUT_LIMIT_LAST
	step(slow = armed);
#endif
	step(address = slot_address; stale = slot_colour);
	step(stale = stale != own_colour; reg = (stale -> 0 : address); address = 0);
#ifndef WITHOUT_LIMIT_LAST
	step(slow = armed);
#endif
	if
	:: slow || stale -> step(reg = 0; slow = false; stale = false); load_slow()
	:: else
	fi
}

/* An ioctl hands the object over, and kgc__take_handed() takes it. */
inline receive()
{
	step(!armed && !locked; handed = place);
#ifdef WITHOUT_TAKING_BEFORE_CLEARING
	step(address = handed; handed = 0);
	step(reg = address; address = 0)
#else
	step(reg = handed);
	step(handed = 0)
#endif
}

active proctype thread()
{
	byte address;
	bool stale, slow;

	do
	:: load()
	:: receive()
	:: step(reg; assert(reg == place))
	:: step(reg; stack = reg; reg = 0)
	:: step(stack; reg = stack; stack = 0)
	:: step(reg = 0)
	:: reg ->
		begin_synced();
		step(assert(own_logging || !all_log);
		     slot_address = reg; slot_colour = own_colour);
		end_barrier()
	od
}

active proctype store_buffer()
{
end:	do
	:: d_step { busy_buffered -> busy = true; busy_buffered = false }
	od
}

inline fence()
{
#ifndef WITHOUT_FENCE
	d_step { busy = busy || busy_buffered; busy_buffered = false }
#else
	skip
#endif
}

inline answer_for_thread()
{
	complete(found);
#ifdef WITHOUT_STAYING_ARMED
	take_up_state();
#endif
	found = false
}

#ifdef WITHOUT_STILLNESS
#define STOOD_STILL	true
#else
#define STOOD_STILL	(!ran)
#endif

/* answer_for(), under the thread's lock. */
inline try_answering()
{
	if
	:: quiet
	:: else -> fence(); quiet = !busy
	fi;
	if
	:: quiet && !flipping -> d_step { answer_for_thread() }
	:: quiet && flipping ->
		d_step { ran = false; found = reg != 0 }
		found = found || handed;
		found = found || stack;
		d_step {
			if
			:: STOOD_STILL -> answer_for_thread()
			:: else -> found = false
			fi
		}
	:: else
	fi
}

inline await_answer()
{
	do
	:: !owed -> break
	:: d_step { owed -> locked = true }
	   try_answering();
	   locked = false
	od;
	skip
}

active proctype collector()
{
	bool found;

	do
	:: d_step { logging = true; armed = true; owed = true }
	   await_answer();
	   all_log = true;
	   d_step { slot_address = place; slot_colour = colour }
	   d_step { armed = true; owed = true }
	   await_answer();
	   d_step { has_table = false; all_log = false }
	   d_step { colour = !colour; logging = false; flipping = true; armed = true; owed = true }
	   await_answer()
	od
}
