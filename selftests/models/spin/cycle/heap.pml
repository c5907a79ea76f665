/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap of up to four objects with one slot each, and the collector's state.
 * Objects keep their identity, so moving is reduced to its effects on colours and
 * generations; relocation.pml has the addresses. Object 1 is old and pinned.
 *
 * A scenario defines THREADS, OBJECTS and WRITES, which bounds the stores and
 * allocations of a run. It may also define:
 *
 *	COLOURS		references go stale, and threads heal them
 *	CONVERSION	a full cycle may go on as a minor one
 *	WITHHOLDING	weak loads may be made to wait for the verdict
 *	READING_WHILE_WAITING	the driver reads the SATB queue during handshakes
 *	WEAK_HOLDER	the object whose slot is weak
 *	EPHEMERON	the object whose slot is dependent, and that has the slot KEY too
 *	FINALIZABLE	the object that is registered for finalization
 */
#ifndef WEAK_HOLDER
#define WEAK_HOLDER	0
#endif
#ifndef EPHEMERON
#define EPHEMERON	0
#endif
#ifndef FINALIZABLE
#define FINALIZABLE	0
#endif

/* Sets of objects and of slots. An object's slot, and its card, has the same number. */
#define ROOT		1
#define KEY		5
#define ONE(n)		((1 << (n)) & ~1)
#define IN(n, set)	((ONE(n) & (set)) != 0)
#define ALL		((2 << OBJECTS) - 2)
#define SLOTS_OF(set)	((set) | (IN(EPHEMERON, set) -> ONE(KEY) : 0))
#define WEAK		(ONE(WEAK_HOLDER) | ONE(KEY))

/* A reference. Staleness stands for the colours, so that a second flip shows. */
#define TARGET(ref)	((ref) & 7)
#define YOUNG_COLOUR	8
#define STALE_YOUNG	16
#define STALE_OLD	32
#define STALE		(STALE_YOUNG | STALE_OLD)
#define COLOURED(object) ((object) -> (object) | YOUNG_COLOUR : 0)

byte slot[KEY + 1];
byte young, old;		/* the valid objects */
byte fresh;
bool eden_is_fresh;
byte write_cards, read_cards;

/* As in struct kgc_marking, except that slots are grey and not objects. */
byte marked, grey, unscanned_cards, satb_queue;
bool log_is_due;	/* part of satb_queue was there when the drain began */
bool young_active, old_active, tracing_old, ending_old, marking_closed;

/* As in struct kgc_weak_table. */
mtype = { IDLE, OPEN, WITHHELD, CLOSED };
mtype weak_state = IDLE;
byte weak_young, weak_old;
bool revived, waits_young, waits_old;

bool registered = FINALIZABLE != 0, queued;

/* Scratch, dead at the end of each indivisible step. */
hidden byte i, j, bits;

#define VALID		(young | old)
#define COVERED		(((young_active -> young : 0) | (old_active -> old : 0)) & ~fresh)
#define DYING		((young | (ending_old -> old : 0)) & ~marked & ~fresh)

/*
 * Any member of a set, in which bit 0 stands for null. This and mark() are macros
 * because SPIN garbles an inline's argument that has parentheses.
 */
#define pick(n, set)		\
	if			\
	:: (set) & 1 -> n = 0	\
	:: (set) & 2 -> n = 1	\
	:: (set) & 4 -> n = 2	\
	:: (set) & 8 -> n = 3	\
	:: (set) & 16 -> n = 4	\
	:: (set) & 32 -> n = 5	\
	fi

#define mark(set)				\
	bits = (set) & COVERED & ~marked;	\
	marked = marked | bits;			\
	grey = grey | SLOTS_OF(bits)

inline keep_or_drop(objects, object)
{
	if
	:: IN(object, objects) -> objects = objects & ~ONE(object)
	:: true
	fi
}
