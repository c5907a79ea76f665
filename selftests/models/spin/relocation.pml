/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One relocation of one object, from the reading of the pins in marking to the
 * reuse of its region. Two threads load it, heal its slot, write to it, copy it
 * through the kernel, and pass it to each other under a pin, while the collector
 * copies it too. Every write must reach the place where the object ends up.
 *
 * Rules: ARMING_ALL_FIRST FORWARDING_ROOTS WAITING_TO_COPY SECOND_PIN_READ
 * Rules: DEFERRED_UNPIN TABLE_CAS HEAL_CAS STALE_CHECK COPY_BEFORE_INSTALL
 */
#define FROM		1
#define COPY_BY(who)	(2 + (who))
#define COLLECTOR	2
#define GARBAGE		9

byte value[5] = GARBAGE;
byte latest;			/* what the program wrote last */
byte entry;			/* in the forwarding table */
bool copying;

byte slot_address = FROM;
bit slot_colour;
bool overwritten;

byte global;			/* a pinned pointer on its way from thread 0 to 1 */
bool pinned, received, pinned_once;

bool armed[2], may_answer;
bit own_colour[2];
byte held[2];

#ifdef WITHOUT_TABLE_CAS
#define install(place)	entry = place
#else
#define install(place)	entry = (entry -> entry : place)
#endif

#define self_forward()	entry = (entry -> entry : FROM)

inline copy(who)
{
	if
	:: entry
	:: else ->
#ifdef WITHOUT_COPY_BEFORE_INSTALL
		install(COPY_BY(who));
		value[COPY_BY(who)] = value[FROM]
#else
		value[COPY_BY(who)] = value[FROM];
		install(COPY_BY(who))
#endif
	fi
}

inline heal_by_ioctl()
{
#ifdef WITHOUT_WAITING_TO_COPY
	copy(me)
#else
	if
	:: copying -> copy(me)
	:: else -> self_forward()
	fi
#endif
}

/* The slow path is busy throughout, so it holds its thread's answer up. */
inline load()
{
	d_step { address = slot_address; colour = slot_colour }
	if
	:: armed[me] || !address
#ifdef WITHOUT_STALE_CHECK
	:: else -> held[me] = address
#else
	:: !armed[me] && address && colour == own_colour[me] -> held[me] = address
	:: else ->
		/* The tables that a thread knew before its answer have been freed. */
		assert(own_colour[me]);
		if
		:: !entry -> heal_by_ioctl()
		:: else
		fi;
		held[me] = entry;
		d_step {
			if
#ifdef WITHOUT_HEAL_CAS
			:: true ->
#else
			:: slot_address == address && slot_colour == colour ->
#endif
				slot_address = held[me];
				slot_colour = own_colour[me]
			:: else
			fi
		}
#endif
	fi;
	d_step { address = 0; colour = 0 }
}

proctype thread(byte me)
{
	byte address;
	bit colour;

end:	do
	:: d_step {
		armed[me] && may_answer ->
#ifndef WITHOUT_FORWARDING_ROOTS
		if
		:: held[me] == FROM -> self_forward()
		:: else
		fi;
#endif
		own_colour[me] = 1;
		armed[me] = false
	}
	:: load()
	:: held[me] = 0
	:: d_step {
		held[me] ->
		assert(value[held[me]] == latest);
		latest = 1 - latest;
		value[held[me]] = latest
	}
	:: !armed[me] && held[me] ->
		d_step {
			slot_address = held[me];
			slot_colour = own_colour[me];
			overwritten = false
		}
	:: !armed[me] && !overwritten -> d_step { slot_address = 0; overwritten = true }
	:: d_step {
		me == 0 && !armed[me] && held[me] && !pinned_once ->
		pinned = true;
		pinned_once = true;
		global = held[me]
	}
	:: d_step { me == 1 && global -> held[me] = global; global = 0; received = true }
#ifdef WITHOUT_DEFERRED_UNPIN
	:: d_step { me == 0 && received && !armed[me] -> pinned = false }
#endif
	od
}

init
{
	bool pinned_in_marking;

	atomic { value[FROM] = latest; run thread(0); run thread(1) }
	pinned_in_marking = pinned;
#ifdef WITHOUT_ARMING_ALL_FIRST
	may_answer = true;
#endif
	armed[0] = true;
	armed[1] = true;
	may_answer = true;
	!armed[0] && !armed[1];
	if
#ifdef WITHOUT_SECOND_PIN_READ
	:: pinned_in_marking -> self_forward()
#else
	:: pinned -> self_forward()
#endif
	:: else
	fi;
	copying = true;
	copy(COLLECTOR);
	value[FROM] = (entry == FROM -> value[FROM] : GARBAGE)
}

active proctype monitor()
{
	/* A heal never undoes a store, and a stale reference never leads to a copy. */
end:	atomic {
		overwritten && slot_address || slot_address > FROM && !slot_colour -> assert(false)
	}
}
