/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The frames between a loop and its cycle. A compiler would leave words in them
 * unwritten, and an old pointer there would hold the array.
 *
 * long step(long key)
 *	Calls before_cycle(), *next_cycle and after_cycle(), with a clean stack and
 *	clean scratch registers for the second.
 * void call_together(void (*function)(void))
 *	Saves and clears the callee-saved registers, as one large function does.
 * void call_apart(void (*function)(void), uint64_t word)
 *	The same with a gap after each, as in a chain of functions with local buffers.
 *	The gaps are filled with @word and the numbers after it.
 */
#define GAP_BYTES	1024

/* What scrub_stack() can miss at the top of its own frame. */
#define TOP_BYTES	64

	.macro	begin name
	.globl	\name
	.type	\name, %function
\name:
	.endm

	.text

#ifdef __x86_64__

	begin	step
	push	$0
	call	before_cycle
	call	scrub_stack
	.set	at, 0
	.rept	TOP_BYTES / 8
	.set	at, at - 8
	movq	$0, at(%rsp)
	.endr
	call	*next_cycle(%rip)
	pop	%rax
	jmp	after_cycle

	.macro	call_saving gap
	.irp	reg, rbx, rbp, r12, r13, r14, r15
	push	%\reg
	xor	%\reg, %\reg
	.rept	\gap / 8
	push	%rsi
	inc	%rsi
	.endr
	.endr
	push	$0
	call	*%rdi
	pop	%rax
	.irp	reg, r15, r14, r13, r12, rbp, rbx
	lea	\gap(%rsp), %rsp
	pop	%\reg
	.endr
	ret
	.endm

#else

	begin	step
	stp	xzr, x30, [sp, -16]!
	bl	before_cycle
	bl	scrub_stack
	.set	at, 0
	.rept	TOP_BYTES / 16
	.set	at, at - 16
	stp	xzr, xzr, [sp, at]
	.endr
	adrp	x0, next_cycle
	ldr	x0, [x0, :lo12:next_cycle]
	blr	x0
	ldp	xzr, x30, [sp], 16
	b	after_cycle

	.macro	call_saving gap
	.irp	reg, x30, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28
	stp	xzr, \reg, [sp, -16]!
	mov	\reg, xzr
	.rept	\gap / 16
	add	x2, x1, 1
	stp	x2, x1, [sp, -16]!
	add	x1, x1, 2
	.endr
	.endr
	blr	x0
	.irp	reg, x28, x27, x26, x25, x24, x23, x22, x21, x20, x19, x30
	add	sp, sp, \gap
	ldp	xzr, \reg, [sp], 16
	.endr
	ret
	.endm

#endif

	begin	call_together
	call_saving 0

	begin	call_apart
	call_saving GAP_BYTES

	.section .note.GNU-stack, "", %progbits
