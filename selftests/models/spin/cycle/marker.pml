/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A marker. It reads a slot in one step and heals it in the next, and runs beside
 * the collector, so that old marking overlaps every part of a minor cycle.
 */
bool scans_young, scans_old;
byte visiting, seen;
bool on_card;

#define SCANNABLE	(grey & ((scans_young -> young : 0) | (scans_old -> old : 0)))

inline heal_once()
{
	i = (IN(TARGET(seen), young) -> COLOURED(TARGET(seen)) : TARGET(seen));
	j = IN(TARGET(seen), young);
	if
	:: i != seen && slot[visiting] == seen -> slot[visiting] = i
#ifndef WITHOUT_DIRTYING_LOST_HEAL
	:: i != seen && slot[visiting] != seen -> j = true
#endif
	:: else
	fi;
#ifndef WITHOUT_MARKER_DIRTYING
	write_cards = write_cards | (j -> ONE(visiting) & old : 0)
#endif
}

/* Cards lead to young objects. Old marking does so only while it replaces them. */
#ifdef WITHOUT_YOUNG_MARKING_OLD
#define FOLLOWED	(on_card || IN(visiting, young) && !precise -> young : \
			 (precise -> ALL : old))
#else
#define FOLLOWED	(on_card -> young : (precise || IN(visiting, young) -> ALL : old))
#endif

#ifdef WITHOUT_STRONG_YOUNG_TO_OLD
#define ACTS_WEAK	IN(visiting, WEAK)
#else
#define ACTS_WEAK	(IN(visiting, WEAK) && \
			 !(IN(visiting, young) && IN(TARGET(seen), old) && !ends_old))
#endif

inline visit()
{
#ifdef WITHOUT_HEALING_WEAK
	if
	:: IN(visiting, WEAK) -> write_cards = write_cards | ONE(visiting) & old
	:: else -> heal_once()
	fi;
#else
	heal_once();
#endif
	if
	:: !ACTS_WEAK -> shade(ONE(TARGET(seen)) & FOLLOWED)
	:: ACTS_WEAK && IN(TARGET(seen), FOLLOWED & ~marked) -> deferred = deferred | ONE(visiting)
	:: else
	fi;
	visiting = 0;
	seen = 0;
	on_card = false
}

proctype marker()
{
end:	do
	:: atomic {
		SCANNABLE -> pick(visiting, SCANNABLE);
		grey = grey & ~ONE(visiting);
		seen = slot[visiting]
	   }
	   d_step { visit() }
	:: atomic {
		unscanned_cards -> pick(visiting, unscanned_cards);
		unscanned_cards = unscanned_cards & ~ONE(visiting);
		on_card = true;
		seen = slot[visiting]
	   }
	   d_step { visit() }
	od
}
