/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A signal handler may interrupt a helper at any instruction, sleep, and then either
 * return or jump out of it for good. A thread that dies there is the same as one that
 * jumps and sleeps. The thread stores, allocates and waits for cycles.
 *
 * An answer must find the heap whole. It must never be given for a helper that goes on
 * afterwards, and must not wait for one that does not.
 *
 * Rules: CARD_FIRST LOG_FIRST ENTRY_BEFORE_COUNT CURSOR_LAST FORGETTING_WAITS
 * Rules: FINDING_ABANDONED SEEKING_FRAMES SEEING_IT_OUTSIDE STILL_LOOK
 */

/* What one store and one allocation have written. */
bool slot_written, card_dirty, entry_written, entry_counted;
bool object_written, cursor_advanced;

/* The thread's block, and what the kernel knows about its waits. */
bool busy, armed, restarting;
bool has_ticket, ticket_is_stale;

/* The thread. It is outside if it is in a system call, or has computed for long. */
bool in_helper, has_frame, outside, ran, finished;

bool owed;

#define step(action)	d_step { action; ran = true }

inline answer()
{
	assert(!slot_written || (card_dirty && entry_counted));
	assert(!entry_counted || entry_written);
	assert(!cursor_advanced || object_written);
	owed = false
}

/* One instruction, before which a signal may come. */
#define instruction(action)						\
	do								\
	:: step(action); break						\
	:: step(has_frame = true);					\
	   step(outside = true);					\
	   step(outside = false);					\
	   if								\
	   :: step(has_frame = false)					\
	   :: step(has_frame = false; in_helper = false); goto between	\
	   fi								\
	od;								\
	skip

/* kgc__call(), which the thread makes anew. */
inline enter_kernel()
{
#ifndef WITHOUT_FORGETTING_WAITS
	restarting = false;
#endif
	busy = false;
	has_ticket = has_ticket && restarting
}

active proctype thread()
{
between:
	do
	:: instruction(busy = true);
	   if
	   :: step(!armed; in_helper = true; slot_written = false; card_dirty = false;
		   entry_written = false; entry_counted = false;
		   object_written = false; cursor_advanced = false)
	   :: step(armed; enter_kernel(); if :: owed -> answer() :: else fi; armed = false);
	      goto between
	   fi;
	   if
	   :: true ->
#if defined(WITHOUT_LOG_FIRST)
		instruction(card_dirty = true);
		instruction(slot_written = true);
#endif
#if defined(WITHOUT_ENTRY_BEFORE_COUNT)
		instruction(entry_counted = true);
#endif
		instruction(entry_written = true);
		instruction(entry_counted = true);
#if defined(WITHOUT_CARD_FIRST)
		instruction(slot_written = true);
#endif
		instruction(card_dirty = true);
		instruction(slot_written = true)
	   :: true ->
#if defined(WITHOUT_CURSOR_LAST)
		instruction(cursor_advanced = true);
#endif
		instruction(object_written = true);
		instruction(cursor_advanced = true)
	   fi;
	   instruction(in_helper = false; busy = false)

	/* kgc_collect(), whose ticket must not be older than the call. */
	:: step(enter_kernel(); ticket_is_stale = has_ticket; has_ticket = true);
	   instruction(restarting = true);
	   step(assert(!ticket_is_stale); has_ticket = false)

	/* It calls no helper again. */
	:: step(outside = true; finished = true); break
	od
}

/* kgc_thread_has_abandoned(). The stack takes a while to read. */
inline look()
{
	d_step { ran = false; gone = outside }
#ifdef WITHOUT_SEEING_IT_OUTSIDE
	gone = true;
#endif
#ifndef WITHOUT_SEEKING_FRAMES
	gone = gone && !has_frame;
#endif
#ifndef WITHOUT_STILL_LOOK
	gone = gone && !ran
#endif
}

active proctype collector()
{
	bool gone, was_finished;

	do
	:: d_step { !owed -> armed = true; owed = true }
	:: d_step { owed -> was_finished = finished; gone = !busy }
#ifndef WITHOUT_FINDING_ABANDONED
	   if
	   :: gone
	   :: else -> look()
	   fi;
#endif
	   d_step {
		assert(gone || !was_finished);
		if
		:: gone && owed -> assert(!in_helper); answer()
		:: else
		fi;
		gone = false;
		was_finished = false
	   }
	od
}
