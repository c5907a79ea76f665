/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The tracepoints. Most fire in a collector thread, so each names the heap's owner.
 * Documentation/observing.rst describes the fields.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kgc

#if !defined(KGC_OS_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define KGC_OS_TRACE_H

#include <linux/tracepoint.h>

#define KGC_TRACE_WORD	12

struct kgc_owner;

TRACE_EVENT(kgc_cycle_begin,
	    TP_PROTO(struct kgc_owner *owner, u64 cycle, const char *kind, const char *cause,
		     u64 used),
	    TP_ARGS(owner, cycle, kind, cause, used),
	    TP_STRUCT__entry(__field(pid_t, owner)
			     __field(u64, cycle)
			     __array(char, kind, KGC_TRACE_WORD)
			     __array(char, cause, KGC_TRACE_WORD)
			     __field(u64, used)),
	    TP_fast_assign(__entry->owner = READ_ONCE(owner->pid);
			   __entry->cycle = cycle;
			   strscpy_pad(__entry->kind, kind, KGC_TRACE_WORD);
			   strscpy_pad(__entry->cause, cause, KGC_TRACE_WORD);
			   __entry->used = used;),
	    TP_printk("owner=%d cycle=%llu kind=%s cause=%s used=%llu", __entry->owner,
		      __entry->cycle, __entry->kind, __entry->cause, __entry->used)
);

TRACE_EVENT(kgc_phase,
	    TP_PROTO(struct kgc_owner *owner, u64 cycle, const char *phase, u64 ns),
	    TP_ARGS(owner, cycle, phase, ns),
	    TP_STRUCT__entry(__field(pid_t, owner)
			     __field(u64, cycle)
			     __array(char, phase, KGC_TRACE_WORD)
			     __field(u64, ns)),
	    TP_fast_assign(__entry->owner = READ_ONCE(owner->pid);
			   __entry->cycle = cycle;
			   strscpy_pad(__entry->phase, phase, KGC_TRACE_WORD);
			   __entry->ns = ns;),
	    TP_printk("owner=%d cycle=%llu phase=%s ns=%llu", __entry->owner, __entry->cycle,
		      __entry->phase, __entry->ns)
);

TRACE_EVENT(kgc_cycle_end,
	    TP_PROTO(struct kgc_owner *owner, u64 cycle, const char *kind, u64 ns, u64 used,
		     u64 live, u64 moved, u64 stayed),
	    TP_ARGS(owner, cycle, kind, ns, used, live, moved, stayed),
	    TP_STRUCT__entry(__field(pid_t, owner)
			     __field(u64, cycle)
			     __array(char, kind, KGC_TRACE_WORD)
			     __field(u64, ns)
			     __field(u64, used)
			     __field(u64, live)
			     __field(u64, moved)
			     __field(u64, stayed)),
	    TP_fast_assign(__entry->owner = READ_ONCE(owner->pid);
			   __entry->cycle = cycle;
			   strscpy_pad(__entry->kind, kind, KGC_TRACE_WORD);
			   __entry->ns = ns;
			   __entry->used = used;
			   __entry->live = live;
			   __entry->moved = moved;
			   __entry->stayed = stayed;),
	    TP_printk("owner=%d cycle=%llu kind=%s ns=%llu used=%llu live=%llu moved=%llu stayed=%llu",
		      __entry->owner, __entry->cycle, __entry->kind, __entry->ns, __entry->used,
		      __entry->live, __entry->moved, __entry->stayed)
);

TRACE_EVENT(kgc_handshake,
	    TP_PROTO(struct kgc_owner *owner, u64 sequence, bool roots, u64 ns),
	    TP_ARGS(owner, sequence, roots, ns),
	    TP_STRUCT__entry(__field(pid_t, owner)
			     __field(bool, roots)
			     __field(u64, sequence)
			     __field(u64, ns)),
	    TP_fast_assign(__entry->owner = READ_ONCE(owner->pid);
			   __entry->roots = roots;
			   __entry->sequence = sequence;
			   __entry->ns = ns;),
	    TP_printk("owner=%d sequence=%llu roots=%d ns=%llu", __entry->owner, __entry->sequence,
		      __entry->roots, __entry->ns)
);

TRACE_EVENT(kgc_stall,
	    TP_PROTO(struct kgc_owner *owner, u64 ns, unsigned int cycles, int error),
	    TP_ARGS(owner, ns, cycles, error),
	    TP_STRUCT__entry(__field(pid_t, owner)
			     __field(unsigned int, cycles)
			     __field(u64, ns)
			     __field(int, error)),
	    TP_fast_assign(__entry->owner = READ_ONCE(owner->pid);
			   __entry->cycles = cycles;
			   __entry->ns = ns;
			   __entry->error = error;),
	    TP_printk("owner=%d ns=%llu cycles=%u error=%d", __entry->owner, __entry->ns,
		      __entry->cycles, __entry->error)
);

#endif /* KGC_OS_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH os
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
