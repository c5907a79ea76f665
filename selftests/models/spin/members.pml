/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Members of a shared heap. A parent has one object, in a local, a pin or a parked range. It
 * forks, and the child may use what it has inherited. Either may die at any step, while the
 * driver runs cycles, and the child may pass the object from one place to another. What a
 * living member holds must not be freed, and what only the dead held must be.
 *
 * Rules: AWAITING_THE_HEIR HEIR_OWING_NOTHING COPYING_PINS AWAITING_RANGES
 * Rules: ANSWERING_FOR_THE_DEAD REAPING
 */
#define PARENT	0
#define CHILD	1

mtype = { ABSENT, UNBORN, ALIVE, DEAD };

mtype state[2] = ABSENT;
bool has_thread[2], owed[2], armed[2];
bool in_local[2], in_pin[2], in_range[2];
bool pin_holds[2];	/* an unpin takes effect when the next cycle begins */
bool passed[2];		/* the member's range has been read in this cycle */
bool has_words;		/* the parent has left a copy of the child's stacks */
bool scanning, marked, freed;

#define can_read(m)	(state[m] == ALIVE || (state[m] == UNBORN && has_words))

inline answer(me)
{
	marked = marked || (owed[me] && state[me] != DEAD && in_local[me]);
	owed[me] = false
}

inline use(me)
{
	assert(!freed || !(in_local[me] || in_pin[me] || in_range[me]))
}

proctype member(byte me)
{
	if
	:: me == CHILD ->
	   if
	   :: d_step {
		state[me] == UNBORN -> state[me] = ALIVE;
		has_thread[me] = true
	      }
	   :: d_step { state[me] == UNBORN -> state[me] = DEAD } goto end
	   fi
	:: else
	fi;
	do
	:: d_step { armed[me] -> answer(me); armed[me] = false }
	:: d_step { !armed[me] -> use(me) }
	:: d_step { !armed[me] && in_local[me] -> in_local[me] = false }
	:: d_step { !armed[me] && in_pin[me] -> in_local[me] = true; in_pin[me] = false }
	:: d_step {
		!armed[me] && in_range[me] ->
		/* Entering a range has it scanned first. */
		marked = marked || scanning;
		in_local[me] = true;
		in_range[me] = false
	   }
	:: atomic {
#ifdef WITHOUT_HEIR_OWING_NOTHING
		me == PARENT && state[CHILD] == ABSENT ->
#else
		me == PARENT && state[CHILD] == ABSENT && !armed[me] ->
#endif
		state[CHILD] = UNBORN;
		if
		:: has_words = true
		:: skip
		fi;
#ifndef WITHOUT_AWAITING_THE_HEIR
		has_thread[CHILD] = true;
#endif
		in_local[CHILD] = in_local[me];
		in_pin[CHILD] = in_pin[me];
#ifndef WITHOUT_COPYING_PINS
		pin_holds[CHILD] = pin_holds[me];
#endif
		in_range[CHILD] = in_range[me];
		passed[CHILD] = passed[me];
		run member(CHILD)
	   }
	:: state[me] = DEAD; break
	od;
end:	skip
}

inline reap(m)
{
#ifndef WITHOUT_REAPING
	pin_holds[m] = pin_holds[m] && state[m] != DEAD
#else
	skip
#endif
}

inline pass(m)
{
#ifndef WITHOUT_AWAITING_RANGES
	(state[m] != UNBORN || passed[m] || has_words);
#endif
	d_step {
		marked = marked || (!passed[m] && can_read(m) && in_range[m]);
		passed[m] = state[m] != ABSENT
	}
}

init
{
	bool orphaned;
	byte m;

	atomic {
		state[PARENT] = ALIVE;
		has_thread[PARENT] = true;
		if
		:: in_local[PARENT] = true
		:: in_pin[PARENT] = true; pin_holds[PARENT] = true
		:: in_range[PARENT] = true
		fi;
		run member(PARENT)
	}
	do
	:: d_step {
		orphaned = state[PARENT] == DEAD && (state[CHILD] == DEAD || state[CHILD] == ABSENT);
		marked = false;
		scanning = true;
		for (m : 0 .. 1) {
			pin_holds[m] = pin_holds[m] && in_pin[m];
			reap(m);
			passed[m] = false;
			owed[m] = has_thread[m];
			armed[m] = has_thread[m]
		}
	   }
	   do
	   :: d_step { owed[PARENT] && state[PARENT] == ALIVE -> answer(PARENT) }
	   :: d_step { owed[CHILD] && can_read(CHILD) -> answer(CHILD) }
#ifndef WITHOUT_ANSWERING_FOR_THE_DEAD
	   :: d_step { owed[PARENT] && state[PARENT] == DEAD -> answer(PARENT) }
	   :: d_step { owed[CHILD] && state[CHILD] == DEAD -> answer(CHILD) }
#endif
	   :: !owed[PARENT] && !owed[CHILD] -> break
	   :: timeout -> assert(false)
	   od;
	   pass(PARENT);
	   pass(CHILD);
	   scanning = false;
	   marked = marked || pin_holds[PARENT];
	   marked = marked || pin_holds[CHILD];
	   d_step {
		assert(!orphaned || !marked);
		freed = freed || !marked
	   }
	od
}
