// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <cpuid.h>
#include <signal.h>
#include <sys/syscall.h>

#include "os/arch.h"

#define SYSCALL_OPCODE		"\x0f\x05"
#define SYSCALL_BYTES		2

/* A signal frame holds an FXSAVE area, and after it the rest of an XSAVE area. */
#define XMM_AT			160
#define XMM_BYTES		256
#define XSAVE_MAGIC_AT		464
#define XSAVE_MAGIC		0x46505853
#define XSAVE_PRESENT_AT	512
#define XSAVE_CPUID_LEAF	0xd

/* The upper halves of ymm0-15 and of zmm0-15, and zmm16-31. */
static struct {
	unsigned int bit;
	unsigned int bytes;
	unsigned int offset;
} vector_parts[] = { { .bit = 2 }, { .bit = 6 }, { .bit = 7 } };

bool shim_has_popcnt;

/* CPUID traps in a virtual machine, so ask once. */
void arch_init(void)
{
	unsigned int unused, features = 0;

	__get_cpuid(1, &unused, &unused, &features, &unused);
	shim_has_popcnt = features & bit_POPCNT;
	for (size_t i = 0; i < ARRAY_SIZE(vector_parts); i++)
		__get_cpuid_count(XSAVE_CPUID_LEAF, vector_parts[i].bit, &vector_parts[i].bytes,
				  &vector_parts[i].offset, &unused, &unused);
}

__asm__(".pushsection .text;"
	".globl arch_call_on_stack; .hidden arch_call_on_stack;"
	".type arch_call_on_stack, @function;"
	"arch_call_on_stack: .cfi_startproc;"
	"pushq %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"
	"movq %rsp, %rbp; .cfi_def_cfa_register %rbp;"
	"movq %rdx, %rsp; callq *%rsi;"
	"xorl %ecx, %ecx; xorl %edx, %edx; xorl %esi, %esi; xorl %edi, %edi;"
	"xorl %r8d, %r8d; xorl %r9d, %r9d; xorl %r10d, %r10d; xorl %r11d, %r11d;"
	"leave; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc;"
	".size arch_call_on_stack, . - arch_call_on_stack; .popsection");

u64 arch_context_sp(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RSP];
}

unsigned int arch_context_words(const ucontext_t *context, u64 *words)
{
	const void *area = context->uc_mcontext.fpregs;
	u64 *end = arch_append(words, context->uc_mcontext.gregs, ARCH_GENERAL_REGS * sizeof(u64));
	u64 present = 0;

	end = arch_append(end, area + XMM_AT, XMM_BYTES);
	if (*(const u32 *)(area + XSAVE_MAGIC_AT) == XSAVE_MAGIC)
		present = *(const u64 *)(area + XSAVE_PRESENT_AT);
	for (size_t i = 0; i < ARRAY_SIZE(vector_parts); i++) {
		if (present & BIT(vector_parts[i].bit))
			end = arch_append(end, area + vector_parts[i].offset,
					  vector_parts[i].bytes);
	}
	return end - words;
}

bool arch_context_syscall(const ucontext_t *context, struct arch_syscall *call)
{
	const greg_t *regs = context->uc_mcontext.gregs;
	const char *code = (const char *)regs[REG_RIP];

	*call = (struct arch_syscall){ regs[REG_RAX], {
		regs[REG_RDI], regs[REG_RSI], regs[REG_RDX],
		regs[REG_R10], regs[REG_R8], regs[REG_R9]
	} };
	/* The instruction leaves its end in rcx, which shows that the code can be read. */
	return regs[REG_RCX] == regs[REG_RIP] + SYSCALL_BYTES &&
	       code[0] == SYSCALL_OPCODE[0] && code[1] == SYSCALL_OPCODE[1];
}

bool arch_context_in_syscall(const ucontext_t *context)
{
	const greg_t *regs = context->uc_mcontext.gregs;
	const char *before = (const char *)regs[REG_RIP] - SYSCALL_BYTES;
	struct arch_syscall call;

	if (arch_context_syscall(context, &call))
		return call.number != __NR_rt_sigreturn;
	return regs[REG_RCX] == regs[REG_RIP] && before[0] == SYSCALL_OPCODE[0] &&
	       before[1] == SYSCALL_OPCODE[1];
}

void arch_context_return(ucontext_t *context, long result)
{
	context->uc_mcontext.gregs[REG_RAX] = result;
	context->uc_mcontext.gregs[REG_RIP] += SYSCALL_BYTES;
}
