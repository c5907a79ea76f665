/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap of up to four objects with one slot each, and the collector's state.
 * Objects keep their identity, so moving is reduced to its effects on colours and
 * generations; relocation.pml has the addresses. Object 1 is old and pinned.
 *
 * A scenario defines THREADS, OBJECTS and WRITES, the number of stores and
 * allocations in a run. WEAK is the set of objects whose slot is weak.
 */
#ifndef WEAK
#define WEAK		0
#endif

#define ROOT		1
#define ONE(object)	((1 << (object)) & ~1)
#define IN(object, set)	((ONE(object) & (set)) != 0)
#define ALL		((2 << OBJECTS) - 2)

/* A reference. Staleness stands for the colours, so that a second flip shows. */
#define TARGET(ref)	((ref) & 7)
#define YOUNG_COLOUR	8
#define STALE_YOUNG	16
#define STALE_OLD	32
#define STALE		(STALE_YOUNG | STALE_OLD)
#define COLOURED(object) ((object) -> (object) | YOUNG_COLOUR : 0)

byte slot[OBJECTS + 1];
byte young, old;		/* the valid objects */
byte fresh;			/* allocated since the roots were taken */
byte marked, grey;

byte write_cards, read_cards;	/* a card is named by its object */
byte unscanned_cards;
byte deferred;			/* holders of the weak slots that were found */

bool old_marking;
bool ends_old;			/* this cycle ends old marking */
bool precise;			/* this cycle scans no cards */
bool keeps_young;		/* log entries with young targets count */
bool closed;			/* from the end of marking until weak slots are cleared */
bool progress;			/* this round has found work */

/* Scratch, dead at the end of each indivisible step. */
hidden byte i, j, bits;

#define VALID		(young | old)
#define COLLECTED	(young | (ends_old -> old : 0))
#define DEAD		(COLLECTED & ~marked & ~fresh)

/*
 * Any member of a set, in which bit 0 stands for null. This and shade() are macros
 * because SPIN garbles an inline's argument that has parentheses.
 */
#define pick(object, set)		\
	if				\
	:: (set) & 1 -> object = 0	\
	:: (set) & 2 -> object = 1	\
	:: (set) & 4 -> object = 2	\
	:: (set) & 8 -> object = 3	\
	:: (set) & 16 -> object = 4	\
	fi

#define shade(set)								\
	bits = (set) & ~marked & ~fresh & (young | (old_marking -> old : 0));	\
	marked = marked | bits;							\
	grey = grey | bits;							\
	progress = progress || (bits & COLLECTED)

inline keep_or_drop(pointers, object)
{
	if
	:: IN(object, pointers) -> pointers = pointers & ~ONE(object)
	:: true
	fi
}
