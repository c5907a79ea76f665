/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The program: uapi/kgc/write.h, make.h and weak.h, and its answers to handshakes. A thread
 * answers at any point where it is not busy, which covers the answers given on its
 * behalf; snapshot.pml shows why.
 *
 * Holding a pointer only widens a thread's choices. So a thread loads all that it
 * can reach as soon as it can, and lets go of any of it just before its roots are
 * taken. Healing is a separate, optional step.
 */

/* A phase: its log mask and its flags. */
#define LOG_YOUNG	1
#define LOG_ALL		2
#define LOG_STORED	4
#define ASK_WEAK	8

byte phase, own_phase[THREADS];
bool taking_roots;
bool armed[THREADS];
bool has_read_cards[THREADS];	/* it has yet to take up the swap */
bool has_old_buffer[THREADS];	/* from before eden turned fresh */
byte held[THREADS], log[THREADS];
byte roots;
byte writes;

/* A store in flight, which makes its thread busy. */
byte store_to[THREADS], store_ref[THREADS], store_logs[THREADS];

/* A weak load that is asking the kernel, during which its thread is not busy. */
byte ask_slot[THREADS], ask_ref[THREADS];
bool ask_returned[THREADS], ask_alive[THREADS];

#define RUNS(t)		(!armed[t] && !store_to[t] && !ask_slot[t])
#define MATCHES(ref) \
	((ref) && own_phase[me] & (LOG_ALL | ((ref) & YOUNG_COLOUR -> LOG_YOUNG : 0)))
#define LOGGED(ref)	(MATCHES(ref) -> ONE(TARGET(ref)) : 0)

/* The dependent slot is touched only by a thread that holds the key. */
#define USABLE(t)	(held[t] & ~(IN(TARGET(slot[KEY]), held[t]) -> 0 : ONE(EPHEMERON)))
#define LEADS_TO(n)	(IN(n, USABLE(j) & ~WEAK) -> ONE(TARGET(slot[n])) : 0)

inline load_all()
{
	for (j : 0 .. THREADS - 1) {
		do
		:: bits = ONE(ROOT) | LEADS_TO(1) | LEADS_TO(2) | LEADS_TO(3) | LEADS_TO(4);
		   if
		   :: RUNS(j) && bits & ~held[j] -> held[j] = held[j] | bits
		   :: else -> break
		   fi
		od
	}
	skip
}

inline hand_in_log()
{
	satb_queue = satb_queue | log[me];
	log[me] = 0
}

inline forget_question()
{
	ask_slot[me] = 0;
	ask_ref[me] = 0;
	ask_returned[me] = false;
	ask_alive[me] = false
}

inline answer()
{
	roots = roots | (taking_roots -> held[me] : 0);
	has_old_buffer[me] = false;
	hand_in_log();
	own_phase[me] = phase;
	has_read_cards[me] = false;
	armed[me] = false;
	forget_question();
	load_all()
}

inline begin_store(holder, object)
{
	writes++;
	store_to[me] = holder;
	store_ref[me] = COLOURED(object);
#ifndef WITHOUT_LOGGING_OVERWRITTEN
	store_logs[me] = (IN(holder, WEAK) -> 0 : LOGGED(slot[holder]));
#endif
#ifndef WITHOUT_LOGGING_STORED
	store_logs[me] = store_logs[me] | (own_phase[me] & LOG_STORED -> LOGGED(store_ref[me]) : 0)
#endif
}

inline commit_store()
{
	slot[store_to[me]] = store_ref[me];
	log[me] = log[me] | store_logs[me];
#ifndef WITHOUT_STORE_DIRTYING
	/* A young object's card is never read, so leave it out of the state. */
	if
	:: has_read_cards[me] -> read_cards = read_cards | ONE(store_to[me]) & old
	:: else -> write_cards = write_cards | ONE(store_to[me]) & old
	fi;
#endif
	store_to[me] = 0;
	store_ref[me] = 0;
	store_logs[me] = 0;
	load_all()
}

/* The new object's slot starts out with @target, which is neither logged nor given a card. */
inline allocate(is_fresh, target)
{
	writes++;
	for (i : 2 .. OBJECTS) {
		if
		:: !IN(i, VALID) -> break
		:: else
		fi
	}
	young = young | ONE(i);
	slot[i] = (i == EPHEMERON -> 0 : COLOURED(target));
	held[me] = held[me] | ONE(i);
#ifndef WITHOUT_FRESH_OBJECTS_LIVE
	fresh = fresh | (is_fresh -> ONE(i) : 0)
#endif
}

inline take_weak(ref)
{
#ifndef WITHOUT_LOGGING_WEAK_LOADS
	log[me] = log[me] | LOGGED(ref);
#endif
	held[me] = held[me] | ONE(TARGET(ref))
}

inline load_weak(holder)
{
	slot[holder] = slot[holder] & ~STALE;
	if
	:: own_phase[me] & ASK_WEAK && MATCHES(slot[holder]) ->
		ask_slot[me] = holder;
		ask_ref[me] = slot[holder]
	:: else ->
		take_weak(slot[holder]);
		load_all()
	fi
}

#define MUST_WAIT	(weak_state == WITHHELD && IN(TARGET(ask_ref[me]), DYING))

/* kgc_weak_ask() */
inline ask_weak()
{
	bits = ONE(TARGET(ask_ref[me])) & DYING;
	ask_returned[me] = true;
	ask_alive[me] = !(bits && weak_state == CLOSED);
	if
	:: bits && weak_state == OPEN ->
		satb_queue = satb_queue | bits;
#ifndef WITHOUT_REVIVAL_ROUND
		revived = true
#endif
	:: else
	fi
}

inline finish_weak_load()
{
#ifndef WITHOUT_REREADING_WEAK
	ask_alive[me] = ask_alive[me] && slot[ask_slot[me]] == ask_ref[me];
#endif
	if
	:: ask_alive[me] -> take_weak(ask_ref[me])
	:: else
	fi;
	forget_question();
	load_all()
}

#define CAN_ALLOCATE	(RUNS(me) && writes < WRITES && VALID != ALL)

/* KGC_MAKE(). While it must log what it stores, a thread fills a zeroed object in by stores. */
#ifdef WITHOUT_MAKING_BY_STORES
#define FIRST_TARGETS	(held[me] & ~ONE(ROOT) | 1)
#else
#define FIRST_TARGETS	((own_phase[me] & LOG_STORED -> 0 : held[me] & ~ONE(ROOT)) | 1)
#endif

proctype thread(byte me)
{
	byte holder, object;

end:	do
	:: atomic {
		armed[me] && !store_to[me] ->
		if
		:: taking_roots ->
			keep_or_drop(held[me], 2);
			keep_or_drop(held[me], 3);
			keep_or_drop(held[me], 4)
		:: else
		fi;
		d_step { answer() }
	}
	:: atomic {
		RUNS(me) && writes < WRITES ->
		pick(holder, USABLE(me));
		pick(object, held[me] & ~ONE(ROOT) & ~ONE(holder) | 1);
		d_step {
			begin_store(holder, object);
			holder = 0;
			object = 0;
#if THREADS == 1
			commit_store()
#endif
		}
	}
#if THREADS > 1
	:: d_step { store_to[me] -> commit_store() }
#endif
	:: atomic {
		CAN_ALLOCATE ->
		pick(object, FIRST_TARGETS);
		if
		:: d_step { allocate(eden_is_fresh, object); object = 0 }
		:: d_step { has_old_buffer[me] -> allocate(false, object); object = 0 }
		fi
	}
	:: d_step { !store_to[me] && log[me] -> hand_in_log() }	/* it is full */
#ifdef COLOURS
	:: atomic {
		RUNS(me) -> pick(holder, USABLE(me) & ~WEAK);
		slot[holder] = slot[holder] & ~STALE;
		holder = 0
	}
#endif
#if WEAK_HOLDER || EPHEMERON
	:: atomic {
		RUNS(me) && SLOTS_OF(held[me]) & WEAK -> pick(holder, SLOTS_OF(held[me]) & WEAK);
		d_step { load_weak(holder); holder = 0 }
	}
	:: d_step { !armed[me] && ask_slot[me] && !ask_returned[me] && !MUST_WAIT -> ask_weak() }
	:: d_step { !armed[me] && ask_returned[me] -> finish_weak_load() }
#endif
#if FINALIZABLE
	:: d_step {
		RUNS(me) && queued ->
		queued = false;
		held[me] = held[me] | ONE(FINALIZABLE);
		load_all()
	}
#endif
	od
}
