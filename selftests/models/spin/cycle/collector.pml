/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver: control/cycle.c, with what it calls in mark/weak.c and finalize.c. A
 * scenario includes this file, builds a heap, and calls start() and then cycle().
 */
#include "heap.pml"
#include "thread.pml"

bool is_full, precise, may_yield;
bool converted;			/* in this round */

/* The nursery has run short: finish the young generation only. */
inline convert()
{
	is_full = false;
	may_yield = false;
	converted = true;
	ending_old = false;
	tracing_old = false;
#ifndef WITHOUT_REVISITING_WEAK
	revisits = weak_old;
	weak_old = 0;
#endif
#ifndef WITHOUT_RELEASING_YOUNG_WAITERS
	woken = waits_old && IN(EPHEMERON, young);
	waits_old = waits_old && !woken;
#endif
#ifndef WITHOUT_CARDS_ON_CONVERSION
	unscanned_cards = unscanned_cards | read_cards;
#endif
	read_cards = 0
}

#include "marker.pml"

#define for_both(array, value)	array[0] = value; array[THREADS - 1] = value
#define begin_handshake()	for_both(armed, true)
#define ANSWERED		(!armed[0] && !armed[THREADS - 1])
#define QUEUE			(queued -> ONE(FINALIZABLE) : 0)

inline swap_cards()
{
	read_cards = write_cards;
	write_cards = 0;
	for_both(has_read_cards, true)
}

/* A handshake may take for ever, so the driver keeps the SATB queue short while it waits. */
inline await_answers()
{
#ifdef READING_WHILE_WAITING
	do
	:: ANSWERED -> break
	:: d_step { !ANSWERED && satb_queue -> read_logs() }
	od;
#endif
	skip
}

inline take_roots()
{
#ifdef WITHHOLDING
	/* A cycle for a stalled thread revives nothing from its very start. */
	if
	:: weak_state = WITHHELD
	:: true
	fi;
#endif
	d_step {
		precise = is_full && !old_active;
		phase = (is_full || old_active -> LOG_ALL : LOG_YOUNG) | LOG_STORED |
			(weak_state == WITHHELD -> ASK_WEAK : 0);
#ifdef WITHOUT_LATE_SWAP
		swap_cards();
#endif
		begin_handshake()
	}
	await_answers();
	d_step {
		ANSWERED;
#ifdef WITHOUT_KEEPING_OLD_ENTRIES
		satb_queue = 0;
#endif
		read_logs();
		young_active = true;
		old_active = old_active || is_full;
		ending_old = is_full;
		tracing_old = is_full
	}
	d_step {
#ifndef WITHOUT_LATE_SWAP
		swap_cards();
#endif
#ifndef WITHOUT_SETTLING
		begin_handshake()
#endif
	}
	await_answers();
	d_step {
		ANSWERED;
#ifndef WITHOUT_QUEUE_BEFORE_ROOTS
		mark(QUEUE);
#endif
		eden_is_fresh = true;
		for_both(has_old_buffer, true)
	}
	d_step { phase = phase & ~LOG_STORED; taking_roots = true; begin_handshake() }
	await_answers();
	d_step {
		ANSWERED;
		taking_roots = false;
		mark(roots | ONE(ROOT) | QUEUE);
		roots = 0;
		unscanned_cards = (precise -> 0 : read_cards);
		read_cards = (precise -> read_cards : 0);
		precise = false;
		may_yield = is_full
	}
}

inline clear_dead_slots()
{
	for (i : 1 .. KEY) {
		if
		:: IN(i, weak_young | (ending_old -> weak_old : 0)) &&
		   IN(TARGET(slot[i]), DYING) ->
			slot[i] = 0
		:: else
		fi
	}
#ifndef WITHOUT_CLEARING_WAITERS
	slot[EPHEMERON] = (waits_young || ending_old && waits_old -> 0 : slot[EPHEMERON]);
#endif
	weak_young = 0;
	waits_young = false;
#ifdef WITHOUT_REMEMBERING_WEAK
	weak_old = 0;
#endif
	weak_old = (ending_old -> 0 : weak_old);
	waits_old = waits_old && !ending_old
}

inline begin_round()
{
	progress = false;
	converted = false;
	healed_late = false;
#ifndef WITHOUT_ASKING
	if
	:: weak_young || ending_old && weak_old ->
		weak_state = (weak_state == IDLE -> OPEN : weak_state);
		phase = phase | ASK_WEAK
	:: else
	fi;
#endif
	begin_handshake()
}

#if defined(WITHOUT_QUIET_ROUND)
#define ROUND_FOUND_WORK	false
#elif defined(WITHOUT_ROUND_AFTER_CONVERSION)
#define ROUND_FOUND_WORK	progress
#else
#define ROUND_FOUND_WORK	(progress || converted)
#endif

inline mark_to_end()
{
	drain();
	do
#ifdef WITHHOLDING
	:: d_step { weak_state == OPEN -> weak_state = WITHHELD }
#endif
	:: d_step { begin_round() }
	   await_answers();
	   ANSWERED;
	   drain();
	   atomic {
		if
		:: ROUND_FOUND_WORK
		:: !ROUND_FOUND_WORK && revived -> revived = false
		:: else ->
			/* A thread could still be looking the stale word up in a table. */
			assert(!healed_late);
			weak_state = CLOSED;
			may_yield = false;
			break
		fi
	   }
	od;
#ifdef WITHOUT_CLEARING_FIRST
	weak_state = IDLE;
#endif
	skip;
	d_step { clear_dead_slots() }
	weak_state = IDLE
}

inline rescue_finalizable()
{
	if
	:: d_step {
		registered && IN(FINALIZABLE, DYING) ->
		registered = false;
#ifndef WITHOUT_STRONG_AFTER_CLOSING
		marking_closed = true;
#endif
#ifdef WITHOUT_MARKING_BEFORE_QUEUEING
		queued = true;
#endif
		mark(ONE(FINALIZABLE))
	   }
	   drain();
#ifndef WITHOUT_MARKING_BEFORE_QUEUEING
	   queued = true;
#endif
	   marking_closed = false
	:: !registered || !IN(FINALIZABLE, DYING)
	fi
}

/* What outlives a marking leads to a valid object, and needs none of the tables that go. */
#define IS_SOUND(ref) \
	(!(ref) || IN(TARGET(ref), VALID) && !((ref) & (is_full -> STALE : STALE_YOUNG)))

inline free_the_dead()
{
	/* What waits for old marking is recorded by its offset, so it must not move. */
	assert(!((weak_old | (waits_old -> ONE(EPHEMERON) : 0)) & SLOTS_OF(young)));
	bits = DYING;
	young = young & ~bits;
	old = old & ~bits;
	write_cards = write_cards & SLOTS_OF(old);
	read_cards = 0;
	for (i : 1 .. KEY) {
		slot[i] = (IN(i, SLOTS_OF(VALID)) -> slot[i] : 0);
		assert(IS_SOUND(slot[i]))
	}
	for (i : 0 .. THREADS - 1) {
		assert(!((held[i] | log[i] | store_logs[i] | QUEUE) & ~VALID))
	}
	young_active = false;
	old_active = old_active && !is_full;
	ending_old = false;
	tracing_old = false
}

#ifdef COLOURS
#define make_stale(ref) \
	ref = ref | (ref & YOUNG_COLOUR -> STALE_YOUNG : 0) | (ref && is_full -> STALE_OLD : 0)
#else
#define make_stale(ref)	skip
#endif

inline flip()
{
	for (i : 1 .. KEY) {
		make_stale(slot[i])
	}
	for (i : 0 .. THREADS - 1) {
		make_stale(store_ref[i])
	}
#ifdef WITHOUT_LOGGING_BETWEEN_CYCLES
	phase = 0;
#else
	phase = (old_active -> LOG_ALL : 0);
#endif
	begin_handshake()
}

inline promote_or_not(object)
{
	if
	:: IN(object, young & marked) ->
		young = young & ~ONE(object);
		old = old | ONE(object);
#ifdef WITHOUT_BLACK_PROMOTION
		marked = marked & ~ONE(object);
#endif
#ifndef WITHOUT_PROMOTION_DIRTYING
		write_cards = write_cards | SLOTS_OF(ONE(object))
#endif
	:: true
	fi
}

inline promote_any()
{
	promote_or_not(2);
	promote_or_not(3);
	promote_or_not(4)
}

inline end_cycle()
{
	marked = (old_active -> marked & old : 0);
	satb_queue = (old_active -> satb_queue : 0);
	fresh = 0;
	eden_is_fresh = false;
	is_full = false;
	tracing_old = old_active
}

/* Dense regions are promoted before the flip, and copies after it. */
inline relocate()
{
	atomic { d_step { free_the_dead() }; promote_any() }
	d_step { flip() }
	await_answers();
	atomic { ANSWERED; promote_any(); d_step { end_cycle() } }
}

/* A survey may come here. It writes nothing, but has the threads stop logging first. */
inline survey_or_not()
{
	if
	:: d_step { !old_active || is_full -> phase = 0; begin_handshake() }
	   ANSWERED
	:: true
	fi
}

inline cycle()
{
	take_roots();
	mark_to_end();
#if FINALIZABLE
	rescue_finalizable();
#endif
#ifdef SURVEYING
	survey_or_not();
#endif
	relocate()
}

/* Minor and full cycles in any order, with any amount of old marking between them. */
inline run_forever()
{
	do
	:: atomic {
		tracing_old = false;
		progress = false;
		healed_late = false;
		if
		:: is_full = true
		:: true
		fi
	   }
	   cycle()
#ifdef CONVERSION
	:: atomic { old_active -> tracing_old = true }
	   do
	   :: mark_slice()
	   :: !woken -> break
	   od
#endif
	od
}

/* Completes a heap from the generations and from slots that name plain objects. */
inline start()
{
	d_step {
		old = old | ONE(ROOT);
		for (i : 1 .. KEY) {
			if
			:: IN(slot[i], young) ->
				slot[i] = COLOURED(slot[i]);
				write_cards = write_cards | ONE(i) & SLOTS_OF(old)
			:: else
			fi
		}
		for_both(held, VALID)
	}
	run thread(0);
#if THREADS > 1
	run thread(1)
#endif
}

/* Starts with every object valid, and of any generation. */
inline start_with_any_ages()
{
	young = ALL & ~ONE(ROOT);
	keep_or_drop(young, 2);
	keep_or_drop(young, 3);
	keep_or_drop(young, 4);
	old = ALL & ~young;
	start()
}
