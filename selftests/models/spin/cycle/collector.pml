/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sequence of a cycle. A scenario includes this file, builds a heap, and
 * calls start() and then cycle().
 */
#include "heap.pml"
#include "thread.pml"
#include "marker.pml"

#define ANSWERED	(!armed[0] && !armed[THREADS - 1])
#define DRAINED		(!(grey & COLLECTED) && !unscanned_cards && \
			 !(visiting && (on_card || IN(visiting, COLLECTED))))

inline arm(kind)
{
	handshake = kind;
	armed[0] = true;
	armed[THREADS - 1] = true
}

inline swap_cards()
{
	read_cards = write_cards;
	write_cards = 0;
	has_read_cards[0] = true;
	has_read_cards[THREADS - 1] = true
}

inline take_roots()
{
	d_step {
		newest.logs_young = true;
		newest.logs_old = old_marking;
		newest.logs_stored = true;
#ifdef WITHOUT_LATE_SWAP
		swap_cards();
#endif
		arm(START_LOGGING)
	}
	d_step {
		ANSWERED;
		keeps_young = true;
#ifndef WITHOUT_LATE_SWAP
		swap_cards();
#endif
#ifndef WITHOUT_SETTLING
		arm(SETTLE)
#endif
	}
	d_step {
		ANSWERED;
		newest.logs_stored = false;
		newest.allocates_fresh = true;
		arm(TAKE_ROOTS)
	}
	d_step {
		ANSWERED;
		shade(ONE(ROOT));
		unscanned_cards = (precise -> 0 : read_cards);
		read_cards = (precise -> read_cards : 0);
		scans_young = true;
		scans_old = old_marking
	}
}

/* The nursery has run short: finish the young generation only. */
inline convert()
{
#ifndef WITHOUT_CARDS_ON_CONVERSION
	unscanned_cards = unscanned_cards | read_cards;
#endif
	read_cards = 0;
	precise = false;
	ends_old = false;
#ifndef WITHOUT_REVISITING_WEAK
	grey = grey | deferred & young
#endif
}

inline mark()
{
	do
#ifdef CONVERSION
	:: d_step { precise -> convert() }
#endif
	:: d_step {
		DRAINED;
		progress = false;
#ifndef WITHOUT_ASKING
		newest.asks_weak = deferred != 0;
#endif
		arm(TAKE_LOGS)
	   }
	   atomic {
		ANSWERED && DRAINED;
#ifdef WITHOUT_QUIET_ROUND
		progress = false;
#endif
		if
		:: progress
		:: else -> closed = true; keeps_young = false; scans_young = false; break
		fi
	   }
	od
}

inline clear_weak_slots()
{
#if WEAK
#ifdef WITHOUT_CLEARING_FIRST
	closed = false;
#endif
	d_step {
		for (i : 1 .. OBJECTS) {
			if
			:: IN(i, deferred) && IN(TARGET(slot[i]), DEAD) -> slot[i] = 0
			:: else
			fi
		}
#ifdef WITHOUT_REMEMBERING_WEAK
		deferred = 0
#else
		deferred = (old_marking && !ends_old -> deferred & old : 0)
#endif
	}
#endif
	closed = false
}

/* A reference that outlives a marking leads to a valid object, by one table at most. */
inline flip_reference(ref)
{
	assert(!ref || IN(TARGET(ref), VALID));
	assert(!(ref & STALE_YOUNG) && !(ends_old && ref & STALE_OLD));
#ifdef COLOURS
	ref = ref | (ref & YOUNG_COLOUR -> STALE_YOUNG : 0) | (ref && ends_old -> STALE_OLD : 0)
#endif
}

inline free_the_dead()
{
	bits = DEAD;
	young = young & ~bits;
	old = old & ~bits;
	write_cards = write_cards & old;
	read_cards = 0;
	for (i : 1 .. OBJECTS) {
		slot[i] = (IN(i, VALID) -> slot[i] : 0);
		flip_reference(slot[i])
	}
	for (i : 0 .. THREADS - 1) {
		assert(!((held[i] | log[i] | store_logs[i]) & ~VALID));
		flip_reference(store_ref[i])
	}
	skip
}

inline promote(object)
{
	young = young & ~ONE(object);
	old = old | ONE(object);
#ifdef WITHOUT_BLACK_PROMOTION
	marked = marked & ~ONE(object);
#endif
#ifndef WITHOUT_PROMOTION_DIRTYING
	write_cards = write_cards | (slot[object] & YOUNG_COLOUR -> ONE(object) : 0)
#endif
}

inline promote_or_not(object)
{
	if
	:: IN(object, young & marked) -> promote(object)
	:: true
	fi
}

inline relocate()
{
	d_step {
		!visiting;
		scans_old = false;
		free_the_dead();
		old_marking = old_marking && !ends_old;
		ends_old = false;
		precise = false;
#ifdef WITHOUT_LOGGING_BETWEEN_CYCLES
		newest.logs_old = false;
#else
		newest.logs_old = old_marking;
#endif
		newest.logs_young = newest.logs_old;
		newest.asks_weak = false;
		arm(FLIP)
	}
	atomic {
		ANSWERED;
		promote_or_not(2);
		promote_or_not(3);
		promote_or_not(4);
		d_step {
			marked = (old_marking -> marked & old : 0);
			fresh = 0;
			newest.allocates_fresh = false;
			own[0].allocates_fresh = false;
			own[THREADS - 1].allocates_fresh = false;
			scans_old = old_marking;
			progress = false
		}
	}
}

inline cycle()
{
	take_roots();
	mark();
	clear_weak_slots();
	relocate()
}

/* A cycle that is not minor ends old marking, and starts it unless it is under way. */
inline choose_any_cycle()
{
	if
	:: d_step {
		precise = !old_marking;
		old_marking = true;
		ends_old = true
	}
	:: true
	fi
}

/* Completes a heap from @slot, which names plain objects so far, and the generations. */
inline start()
{
	d_step {
		old = old | ONE(ROOT);
		for (i : 1 .. OBJECTS) {
			if
			:: IN(slot[i], young) ->
				slot[i] = COLOURED(slot[i]);
				write_cards = write_cards | ONE(i) & old
			:: else
			fi
		}
		load_all()
	}
	run marker();
	run thread(0);
#if THREADS > 1
	run thread(1)
#endif
}

/* Three objects in a chain from the root, of any generations. */
inline start_with_chain()
{
	atomic {
		slot[1] = 2;
		slot[2] = 3;
		young = ONE(2) | ONE(3);
		keep_or_drop(young, 2);
		keep_or_drop(young, 3);
		old = (ONE(2) | ONE(3)) & ~young;
		start()
	}
}
