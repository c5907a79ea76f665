/* SPDX-License-Identifier: MIT */
/*
 * The fast paths as a compiler emits them on arm64. Documentation/abi.rst shows this file.
 */
#include "block.h"

	.text
	.globl	emitted_load, emitted_store, emitted_new

emitted_load:				/* x0: the block; x1: the slot */
	ldr	x2, [x1]
	ldr	x3, [x0, #LOAD_MASK]
	and	x2, x2, x3
	ldr	x3, [x0, #LOAD_LIMIT]	/* last */
	cmp	x2, x3
	b.hs	1f
	mov	x0, x2
	ret
1:	mov	x0, x1
	b	kgc_load

emitted_store:				/* x0: the block; x1: the slot; x2: the object */
	add	x5, x0, #BUSY
	mov	w3, #ABANDONABLE
	str	w3, [x5]
	ldp	x3, x4, [x0, #BASE]	/* and STORE_LIMIT */
	sub	x3, x1, x3
	cmp	x3, x4
	b.hs	1f
	ldr	x4, [x1]
	ldp	x6, x7, [x0, #LOG_MASK]	/* and GOOD_COLOURS */
	tst	x4, x6
	b.ne	1f
	ldr	x4, [x0, #CARDS]
	lsr	x3, x3, #CARD_SHIFT
	mov	w6, #1
	strb	w6, [x4, x3]		/* the card before the slot */
	orr	x7, x2, x7
	cmp	x2, #0
	csel	x7, x7, xzr, ne		/* null has no colours */
	stlr	x7, [x1]
	stlr	wzr, [x5]
	ret
1:	stlr	wzr, [x5]
	mov	x0, x1
	mov	x1, x2
	b	kgc_store

emitted_new:				/* x0: the block; x1: a type of 16 bytes; x2: the header */
	add	x5, x0, #BUSY
	mov	w3, #ABANDONABLE
	str	w3, [x5]
	ldr	x3, [x0, #CURSOR]
	add	x4, x3, #8 + 16
	ldr	x6, [x0, #ALLOC_LIMIT]
	cmp	x4, x6
	b.hi	1f
	str	x2, [x3], #8
	stp	xzr, xzr, [x3]
	str	x4, [x0, #CURSOR]	/* the object before the cursor */
	stlr	wzr, [x5]
	mov	x0, x3
	ret
1:	stlr	wzr, [x5]
	mov	x0, x1
	b	kgc_new

	.section .note.GNU-stack, "", %progbits
