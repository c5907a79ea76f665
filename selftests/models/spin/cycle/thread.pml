/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The program, and its answers to handshakes. A thread answers at any point where
 * it is not busy, which covers the answers given on its behalf; see snapshot.pml.
 *
 * Holding a pointer only widens a thread's choices. So a thread loads all that it
 * can reach as soon as it can, and lets go of any of it just before its roots are
 * taken. Healing is a separate, optional step.
 */
mtype = { START_LOGGING, SETTLE, TAKE_ROOTS, TAKE_LOGS, FLIP };

typedef state {
	bool logs_young;
	bool logs_old;
	bool logs_stored;
	bool asks_weak;
	bool allocates_fresh
};

mtype handshake;
state newest;
state own[THREADS];
bool armed[THREADS];
bool has_read_cards[THREADS];	/* it has yet to take up the swap */
byte held[THREADS];
byte log[THREADS];
byte writes;

/* A store in flight, which makes its thread busy. */
byte store_to[THREADS], store_ref[THREADS], store_logs[THREADS];

/* A weak load that is asking the kernel, during which its thread is not busy. */
byte ask_holder[THREADS], ask_ref[THREADS];
bool ask_returned[THREADS], ask_alive[THREADS];

#define RUNS(t)		(!armed[t] && !store_to[t] && !ask_holder[t])
#define MATCHES(ref)	((ref) && (own[me].logs_old || own[me].logs_young && (ref) & YOUNG_COLOUR))
#define LOGGED(ref)	(MATCHES(ref) -> ONE(TARGET(ref)) : 0)
#define LEADS_TO(o)	(IN(o, held[j] & ~WEAK) -> ONE(TARGET(slot[(o) % (OBJECTS + 1)])) : 0)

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
#ifdef WITHOUT_KEEPING_OLD_ENTRIES
	shade((keeps_young -> log[me] : 0));
#else
	shade(log[me] & (keeps_young -> ALL : old));
#endif
	log[me] = 0
}

inline forget_question()
{
	ask_holder[me] = 0;
	ask_ref[me] = 0;
	ask_returned[me] = false;
	ask_alive[me] = false
}

inline answer()
{
	if
	:: handshake == TAKE_ROOTS -> shade(held[me])
	:: handshake == TAKE_LOGS -> hand_in_log()
	:: else
	fi;
	own[me].logs_young = newest.logs_young;
	own[me].logs_old = newest.logs_old;
	own[me].logs_stored = newest.logs_stored;
	own[me].asks_weak = newest.asks_weak;
	own[me].allocates_fresh = newest.allocates_fresh;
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
	store_logs[me] = store_logs[me] | (own[me].logs_stored -> LOGGED(store_ref[me]) : 0)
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

inline allocate()
{
	writes++;
	for (i : 2 .. OBJECTS) {
		if
		:: !IN(i, VALID) -> break
		:: else
		fi
	}
	young = young | ONE(i);
	held[me] = held[me] | ONE(i);
#ifndef WITHOUT_FRESH_OBJECTS_LIVE
	fresh = fresh | (own[me].allocates_fresh -> ONE(i) : 0)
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
	:: own[me].asks_weak && MATCHES(slot[holder]) ->
		ask_holder[me] = holder;
		ask_ref[me] = slot[holder]
	:: else ->
		take_weak(slot[holder]);
		load_all()
	fi
}

inline ask_weak()
{
	ask_returned[me] = true;
	ask_alive[me] = !(closed && IN(TARGET(ask_ref[me]), DEAD));
#ifndef WITHOUT_ASKING_AS_WORK
	progress = progress || keeps_young && IN(TARGET(ask_ref[me]), DEAD)
#endif
}

inline finish_weak_load()
{
#ifndef WITHOUT_REREADING_WEAK
	ask_alive[me] = ask_alive[me] && slot[ask_holder[me]] == ask_ref[me];
#endif
	if
	:: ask_alive[me] -> take_weak(ask_ref[me])
	:: else
	fi;
	forget_question();
	load_all()
}

proctype thread(byte me)
{
	byte holder, object;

end:	do
	:: atomic {
		armed[me] && !store_to[me] ->
		if
		:: handshake == TAKE_ROOTS ->
			keep_or_drop(held[me], 2);
			keep_or_drop(held[me], 3);
			keep_or_drop(held[me], 4)
		:: else
		fi;
		d_step { answer() }
	}
	:: atomic {
		RUNS(me) && writes < WRITES ->
		pick(holder, held[me]);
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
	:: d_step { RUNS(me) && writes < WRITES && VALID != ALL -> allocate() }
	:: d_step {
		/* The log overflows, or its thread exits and another attaches. */
		!store_to[me] && log[me] ->
#ifdef WITHOUT_OVERFLOW_AS_WORK
		i = progress;
		hand_in_log();
		progress = i
#else
		hand_in_log()
#endif
	}
#ifdef COLOURS
	:: atomic {
		RUNS(me) -> pick(holder, held[me]);
		slot[holder] = slot[holder] & ~STALE;
		holder = 0
	}
#endif
#if WEAK
	:: atomic {
		RUNS(me) && held[me] & WEAK -> pick(holder, held[me] & WEAK);
		d_step { load_weak(holder); holder = 0 }
	}
	:: d_step { !armed[me] && ask_holder[me] && !ask_returned[me] -> ask_weak() }
	:: d_step { !armed[me] && ask_returned[me] -> finish_weak_load() }
#endif
	od
}
