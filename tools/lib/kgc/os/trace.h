/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Stands in for the module's header of this name. A process has no tracepoints.
 */
#ifndef KGC_NATIVE_TRACE_H
#define KGC_NATIVE_TRACE_H

static inline void native_trace(const void *owner, ...)
{
}

#define trace_kgc_cycle_begin	native_trace
#define trace_kgc_phase		native_trace
#define trace_kgc_cycle_end	native_trace
#define trace_kgc_handshake	native_trace
#define trace_kgc_stall		native_trace

#endif /* KGC_NATIVE_TRACE_H */
