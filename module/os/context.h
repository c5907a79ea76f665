/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How a thread's registers lie in its own memory, where a signal or setjmp() has saved them.
 *
 * A signal frame is found by the magic number of its floating-point state. Only what the
 * kernel always writes and a handler has no reason to change is checked, so a frame that
 * can be returned through is never missed. The remains of an old one may pass too.
 */
#ifndef KGC_OS_CONTEXT_H
#define KGC_OS_CONTEXT_H

#include <linux/bitops.h>
#include <linux/types.h>

#ifdef __x86_64__

/* The magic number lies in the FXSAVE area, which follows the ucontext and the siginfo. */
#define KGC_FRAME_MAGIC		0x46505853
#define KGC_FRAME_FXSAVE_BYTES	464
#define KGC_FRAME_MAGIC_AT	(448 + KGC_FRAME_FXSAVE_BYTES)

/* In words from the start of the ucontext. The last one is the address of that area. */
#define KGC_FRAME_REGISTERS_AT	5
#define KGC_FRAME_REGISTERS	15
#define KGC_FRAME_WORDS		29

static inline bool kgc_is_signal_frame(const u64 frame[KGC_FRAME_WORDS], u64 magic_address)
{
	return frame[KGC_FRAME_WORDS - 1] == magic_address - KGC_FRAME_FXSAVE_BYTES;
}

/* glibc scrambles rbp, which optimised code uses like any other register. */
static inline u64 kgc_unscramble(u64 word, u64 pointer_guard)
{
	return ror64(word, 17) ^ pointer_guard;
}

#else

/* The magic number begins the first record after the ucontext's general registers. */
#define KGC_FRAME_MAGIC		0x46508001
#define KGC_FRAME_MAGIC_AT	464

/* In words from the start of the ucontext. The last one is the processor state. */
#define KGC_FRAME_REGISTERS_AT	23
#define KGC_FRAME_REGISTERS	31
#define KGC_FRAME_WORDS		57

/* The state's mode bits are all clear for 64-bit user code. */
static inline bool kgc_is_signal_frame(const u64 frame[KGC_FRAME_WORDS], u64 magic_address)
{
	return !(frame[KGC_FRAME_WORDS - 1] & 0x1f);
}

/* Only the stack pointer and the return address are scrambled here. */
static inline u64 kgc_unscramble(u64 word, u64 pointer_guard)
{
	return 0;
}

#endif

#endif /* KGC_OS_CONTEXT_H */
