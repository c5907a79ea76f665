/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A registered stack that most cycles skip, and that counts only while its owner is reachable.
 * stacks.pml shows that a pass sees the stack either before a thread enters it or together with
 * that thread, so here each pass is one step. Between the steps the program enters the stack,
 * leaves a new object there, and drops the owner. That object must never be freed or moved while
 * the stack can be entered, and a stack whose owner has died must never be read or entered.
 *
 * Rules: TOUCHING RIPENING HOLDING_RIPE FULL_READS_ALL YOUNG_RELEASED ORPHANING OWNER_AS_ROOT
 */
mtype = { YOUNG, OLD, DEAD, CLEAN, TOUCHED, YOUNG_HELD, RIPE };

mtype object = DEAD, owner = YOUNG, state = TOUCHED;
bool holds;			/* the stack has a pointer to the object */
bool entered, orphaned;
bool reachable = true;		/* the owner, by another way than the stack */

bool fresh, ripe;		/* the object's region */
bool marked, owner_marked, waits, pinned;

#define usable	(entered || reachable)

inline run_program()
{
	do
	:: !entered && reachable ->
		assert(!orphaned);
		entered = true;
#ifndef WITHOUT_TOUCHING
		state = TOUCHED
#endif
	:: entered -> object = YOUNG; fresh = true; ripe = false; holds = true
	:: entered -> entered = false
	:: reachable -> reachable = false
	:: break
	od
}

inline read_for_marking(both)
{
	if
	:: entered ->
		marked = holds;
#ifndef WITHOUT_OWNER_AS_ROOT
		owner_marked = true
#endif
#ifdef WITHOUT_FULL_READS_ALL
	:: !entered && !orphaned && (state == TOUCHED || state == YOUNG_HELD) ->
#else
	:: !entered && !orphaned && (both || state == TOUCHED || state == YOUNG_HELD) ->
#endif
		assert(owner != DEAD);
		waits = both || owner == YOUNG;
		marked = holds && !waits;
		if
		:: state == TOUCHED ->
			state = (holds && object == YOUNG || owner == YOUNG -> YOUNG_HELD : CLEAN)
		:: state == YOUNG_HELD ->
#ifndef WITHOUT_RIPENING
			ripe = true;
#endif
			state = RIPE
		:: else -> state = CLEAN
		fi
	:: else -> state = (state == RIPE -> CLEAN : state)
	fi
}

inline finish_marking(both)
{
	owner_marked = owner_marked || was_reachable;
	if
	:: waits && owner_marked && (both || owner == YOUNG) -> marked = holds
#ifndef WITHOUT_YOUNG_RELEASED
	:: waits && !both && owner == OLD -> marked = holds
#endif
	:: else
	fi;
	if
	:: !fresh && !marked && (both || object == YOUNG) -> object = DEAD
	:: else
	fi;
	if
	:: !owner_marked && (both || owner == YOUNG) ->
		owner = DEAD;
#ifndef WITHOUT_ORPHANING
		orphaned = orphaned || waits
#endif
	:: else
	fi
}

inline relocate(both)
{
#ifdef WITHOUT_HOLDING_RIPE
	pinned = entered || both || state == TOUCHED || state == YOUNG_HELD;
#else
	pinned = entered || both || state != CLEAN;
#endif
	assert(!(usable && holds) || fresh || pinned || object == OLD);
	if
	:: !fresh && object == YOUNG -> object = OLD
	:: !ripe || fresh || object != YOUNG
	fi;
	if
	:: owner == YOUNG -> owner = OLD
	:: owner != YOUNG || state != RIPE && !ripe
	fi
}

init
{
	bool both, was_reachable;

	do
	:: run_program();
	   fresh = false;
	   marked = false;
	   owner_marked = false;
	   waits = false;
	   was_reachable = reachable;
	   if
	   :: both = true
	   :: both = false
	   fi;
	   read_for_marking(both);
	   run_program();
	   /* A full cycle may go on as a minor one. */
	   if
	   :: both = false
	   :: skip
	   fi;
	   finish_marking(both);
	   assert(!usable || owner != DEAD && !(holds && object == DEAD));
	   run_program();
	   relocate(both);
	   ripe = false
	od
}
