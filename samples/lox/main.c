// SPDX-License-Identifier: MIT
/*
 * An interpreter for Lox, the language of Robert Nystrom's Crafting Interpreters,
 * with all of its values on a kgc heap.
 *
 * It has no handles, no root lists and no tracing code. Pointers to objects are
 * in slots, in C locals, or on the registered stack of the script or a coroutine.
 */
#include <errno.h>
#include <stdio.h>
#include <sysexits.h>

#include "vm.h"

static int show_usage(FILE *out, int status)
{
	fputs("usage: lox [--stats] FILE\n", out);
	return status;
}

int main(int argc, char **argv)
{
	static const struct kgc_config config = { .tagging = KGC_TAGGING };
	bool stats = argc > 1 && !strcmp(argv[1], "--stats");
	const struct function *script;
	struct vm vm = { 0 };
	struct text source;

	if (argc > 1 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")))
		return show_usage(stdout, EX_OK);
	if (argc != 2 + stats)
		return show_usage(stderr, EX_USAGE);
	source = read_source(argv[1 + stats]);
	if (kgc_init(&config))
		return EX_UNAVAILABLE;

	define_natives(&vm);
	script = compile(&vm, source);
	if (!script)
		return EX_DATAERR;
	run(&vm, script);

	if (fflush(stdout) || ferror(stdout)) {
		fprintf(stderr, "lox: cannot write the output: %s\n", strerror(errno));
		return EX_IOERR;
	}
	if (stats && vm.most_stacks)
		fprintf(stderr, "at most %ld stacks of coroutines\n", vm.most_stacks);
	if (stats)
		heap_print_stats(stderr);
	return EX_OK;
}
