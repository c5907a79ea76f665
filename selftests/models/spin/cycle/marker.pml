/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A marker: module/mark/mark.c and scan.c. It reads a slot in one step, and heals
 * it and marks the target in the next. It takes its work in any order.
 */
byte visiting, seen;
bool on_card, as_strong;
byte revisits;			/* weak slots, after a conversion */
bool woken;			/* the dependent slot has been released */
bool progress;			/* an object has been scanned in this round */
bool healed_late;		/* a slot has been healed in this round */

#define SCANNABLE	(grey & SLOTS_OF(young | (tracing_old -> old : 0)))
#define HAS_WORK	(SCANNABLE || unscanned_cards || log_is_due || revisits || woken)
#define HOLDER_IS_OLD	IN(visiting, SLOTS_OF(old))
#define SEEN		ONE(TARGET(seen))
#define KEY_OBJECT	ONE(TARGET(slot[KEY]))

#ifdef WITHOUT_YOUNG_MARKING_OLD
#define MAY_MARK	(COVERED & (on_card || !HOLDER_IS_OLD && !ending_old -> young : ALL))
#else
#define MAY_MARK	(COVERED & (on_card -> young : ALL))
#endif

#ifdef WITHOUT_STRONG_YOUNG_TO_OLD
#define CAN_WAIT(target) (!marking_closed)
#else
#define CAN_WAIT(target) (!marking_closed && ((target) & young || HOLDER_IS_OLD || ending_old))
#endif

inline heal(at, word)
{
	j = IN(TARGET(word), young);
	i = (j -> COLOURED(TARGET(word)) : TARGET(word));
	healed_late = healed_late || word & (ending_old -> STALE : STALE_YOUNG);
	if
	:: i != word && slot[at] == word -> slot[at] = i
#ifndef WITHOUT_DIRTYING_LOST_HEAL
	:: i != word && slot[at] != word -> j = true
#endif
	:: else
	fi;
#ifndef WITHOUT_MARKER_DIRTYING
	write_cards = write_cards | (j && HOLDER_IS_OLD -> ONE(at) : 0)
#endif
}

inline visit_strong()
{
	heal(visiting, seen);
	mark(SEEN & MAY_MARK)
}

inline visit_weak()
{
#ifdef WITHOUT_HEALING_WEAK
	write_cards = write_cards | (HOLDER_IS_OLD -> ONE(visiting) : 0);
#else
	heal(visiting, seen);
#endif
	if
	:: !(SEEN & MAY_MARK & ~marked)
	:: SEEN & MAY_MARK & ~marked && !CAN_WAIT(SEEN) -> mark(SEEN)
	:: else ->
		weak_young = weak_young | (SEEN & young -> ONE(visiting) : 0);
		weak_old = weak_old | (SEEN & old -> ONE(visiting) : 0)
	fi
}

inline visit_dependent()
{
	if
	:: !slot[KEY] ->
#ifndef WITHOUT_DROPPING_KEYLESS_VALUE
		slot[visiting] = 0;
#endif
		skip
	:: else ->
		heal(visiting, seen);
		heal(KEY, slot[KEY]);
		if
		:: SEEN & MAY_MARK && KEY_OBJECT & MAY_MARK & ~marked && CAN_WAIT(KEY_OBJECT) ->
			waits_young = waits_young || KEY_OBJECT & young;
			waits_old = waits_old || KEY_OBJECT & old
		:: else -> mark(SEEN & MAY_MARK)
		fi
	fi
}

inline visit()
{
	if
	:: !seen || on_card && !(seen & YOUNG_COLOUR)
	:: else ->
		if
#if WEAK_HOLDER || EPHEMERON
		:: IN(visiting, WEAK) -> visit_weak()
#endif
#if EPHEMERON
		:: visiting == EPHEMERON && !as_strong -> visit_dependent()
#endif
		:: else -> visit_strong()
		fi
	fi;
	visiting = 0;
	seen = 0;
	on_card = false;
	as_strong = false
}

inline read_logs()
{
	assert(!(satb_queue & ~VALID));
	mark(satb_queue);
	satb_queue = 0;
	log_is_due = false
}

inline open_object()
{
	grey = grey & ~ONE(visiting);
	progress = true;
#ifndef WITHOUT_WAKING_WAITERS
	if
	:: IN(visiting, KEY_OBJECT) && (waits_young || waits_old) ->
		woken = true;
		waits_young = false;
		waits_old = false
	:: else
	fi
#endif
}

inline mark_slice()
{
	atomic {
		if
		:: SCANNABLE -> pick(visiting, SCANNABLE); open_object()
		:: unscanned_cards ->
			pick(visiting, unscanned_cards);
			unscanned_cards = unscanned_cards & ~ONE(visiting);
			on_card = true
		:: revisits -> pick(visiting, revisits); revisits = revisits & ~ONE(visiting)
		:: woken -> woken = false; visiting = EPHEMERON; as_strong = true
		:: satb_queue -> read_logs()
		fi;
		seen = slot[visiting]
	}
	d_step { visit() }
}

inline drain()
{
#ifndef WITHOUT_DUE_LOGS
	log_is_due = satb_queue != 0;
#endif
	do
	:: mark_slice()
#ifdef CONVERSION
	:: d_step { may_yield && !woken -> convert() }
#endif
	:: !HAS_WORK -> break
	od;
	skip
}
