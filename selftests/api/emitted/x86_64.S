/* SPDX-License-Identifier: MIT */
/*
 * The fast paths as a compiler emits them on x86-64. Documentation/abi.rst shows this file.
 */
#include "block.h"

	.text
	.globl	emitted_load, emitted_store, emitted_new

emitted_load:				/* rdi: the block; rsi: the slot */
	mov	(%rsi), %rax
	and	LOAD_MASK(%rdi), %rax
	cmp	LOAD_LIMIT(%rdi), %rax	/* last */
	jae	1f
	ret
1:	mov	%rsi, %rdi
	jmp	kgc_load@PLT

emitted_store:				/* rdi: the block; rsi: the slot; rdx: the object */
	movl	$ABANDONABLE, BUSY(%rdi)
	mov	%rsi, %rax
	sub	BASE(%rdi), %rax
	cmp	STORE_LIMIT(%rdi), %rax
	jae	2f
	mov	(%rsi), %rcx
	test	%rcx, LOG_MASK(%rdi)
	jnz	2f
	shr	$CARD_SHIFT, %rax
	add	CARDS(%rdi), %rax
	movb	$1, (%rax)		/* the card before the slot */
	mov	%rdx, %rcx
	jrcxz	1f			/* null has no colours */
	or	GOOD_COLOURS(%rdi), %rcx
1:	mov	%rcx, (%rsi)
	movl	$0, BUSY(%rdi)
	ret
2:	movl	$0, BUSY(%rdi)
	mov	%rsi, %rdi
	mov	%rdx, %rsi
	jmp	kgc_store@PLT

emitted_new:				/* rdi: the block; rsi: a type of 16 bytes; rdx: the header */
	movl	$ABANDONABLE, BUSY(%rdi)
	mov	CURSOR(%rdi), %rax
	lea	8 + 16(%rax), %rcx
	cmp	ALLOC_LIMIT(%rdi), %rcx
	ja	1f
	mov	%rdx, (%rax)
	add	$8, %rax
	movq	$0, (%rax)
	movq	$0, 8(%rax)
	mov	%rcx, CURSOR(%rdi)	/* the object before the cursor */
	movl	$0, BUSY(%rdi)
	ret
1:	movl	$0, BUSY(%rdi)
	mov	%rsi, %rdi
	jmp	kgc_new@PLT

	.section .note.GNU-stack, "", @progbits
