// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "os/arch.h"
#include "os/syscall.h"
#include "os/task.h"

#define SVC_OPCODE		0xd4000001
#define SVC_BYTES		4
#define NUMBER_REG		8

/* A signal frame's general registers are followed by records, of which these matter. */
#define RECORD_FPSIMD		0x46508001
#define RECORD_SVE		0x53564501
#define RECORD_MORE		0x45585401

/* In both kinds of vector record the registers start here. */
#define VECTORS_AT		16

struct record {
	u32 magic;
	u32 size;
	u64 more;
};

__asm__(".pushsection .text; .balign 4;"
	".globl arch_call_on_stack; .hidden arch_call_on_stack;"
	".type arch_call_on_stack, %function;"
	"arch_call_on_stack: .cfi_startproc;"
	"stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16;"
	".cfi_offset x29, -16; .cfi_offset x30, -8;"
	"mov x29, sp; .cfi_def_cfa_register x29;"
	"mov sp, x2; blr x1;"
	".irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17\n"
	"mov x\\n, #0\n"
	".endr\n"
	"mov sp, x29; ldp x29, x30, [sp], #16;"
	".cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30; ret; .cfi_endproc;"
	".size arch_call_on_stack, . - arch_call_on_stack; .popsection");

/* A frame describes itself, so there is nothing to find out. */
void arch_init(void)
{
}

u64 arch_context_sp(const ucontext_t *context)
{
	return context->uc_mcontext.sp;
}

unsigned int arch_context_words(const ucontext_t *context, u64 *words)
{
	const struct record *record = (const void *)context->uc_mcontext.__reserved;
	u64 *end = arch_append(words, context->uc_mcontext.regs, ARCH_GENERAL_REGS * sizeof(u64));

	while (record->magic) {
		size_t room = (words + KGC_SNAPSHOT_WORDS - end) * sizeof(u64);

		/* Only predicates, which hold no pointers, can find no room. */
		if (record->magic == RECORD_FPSIMD || record->magic == RECORD_SVE)
			end = arch_append(end, (const void *)record + VECTORS_AT,
					  min_t(size_t, record->size - VECTORS_AT, room));
		record = record->magic == RECORD_MORE ? (const void *)record->more :
							(const void *)record + record->size;
	}
	return end - words;
}

/* Code may be execute-only, so the kernel does the reading. */
static bool is_svc(u64 address)
{
	u32 instruction = 0;

	sys_copy(SYS_process_vm_readv, &instruction, address, sizeof(instruction));
	return instruction == SVC_OPCODE;
}

bool arch_context_syscall(const ucontext_t *context, struct arch_syscall *call)
{
	call->number = context->uc_mcontext.regs[NUMBER_REG];
	for (int i = 0; i < ARCH_CALL_ARGS; i++)
		call->args[i] = context->uc_mcontext.regs[i];
	return is_svc(context->uc_mcontext.pc);
}

bool arch_context_in_syscall(const ucontext_t *context)
{
	u64 pc = context->uc_mcontext.pc;

	return context->uc_mcontext.regs[NUMBER_REG] != SYS_rt_sigreturn &&
	       (is_svc(pc) || is_svc(pc - SVC_BYTES));
}

void arch_context_return(ucontext_t *context, long result)
{
	context->uc_mcontext.regs[0] = result;
	context->uc_mcontext.pc += SVC_BYTES;
}
