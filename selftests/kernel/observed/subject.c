// SPDX-License-Identifier: GPL-2.0
/*
 * A program for kgcstat and gdb to look at.
 *
 *	subject wait	says "ready" and sleeps
 *	subject run	allocates for a second, and exits with status 3
 *	subject crash	aborts
 *
 * Its slots are stale by then, and the main thread has not seen the new colours.
 */
#include <sys/prctl.h>

#include "lib/list.h"

#define LENGTH		2000
#define AWKWARD_NAME	"<b>&\"\033[2J\xff"

struct holder {
	KGC_REF(struct node) strong;
	KGC_WEAK(struct node) weak;
	KGC_REF(struct node) null;
	KGC_VALUE tagged;
	KGC_VALUE immediate;
};

KGC_DEFINE_TYPE(holder_type, struct holder, strong, weak, null, tagged, immediate);

/* Pinned. */
static struct holder *volatile holder;

static NOINLINE void build(void)
{
	struct node *list = new_list(LENGTH, 7);

	holder = kgc_new(&holder_type);
	CHECK(!kgc_pin(holder));
	kgc_store(&holder->strong, list);
	kgc_store_weak(&holder->weak, list_at(list, 700));
	kgc_store_value(&holder->tagged, (uintptr_t)list_at(list, 1500) | 2);
	kgc_store_value(&holder->immediate, 0x55);
}

static void *collect_and_overwrite(void *unused)
{
	collect_full(1);
	/* Where the objects were, so that an address that is not forwarded shows. */
	make_garbage(2 * MIB);
	return NULL;
}

int main(int argc, char **argv)
{
	const struct kgc_config config = { .max_bytes = 256 * MIB, .tagging = KGC_LOW_TAGS(0x55) };

	CHECK(argc == 2 && !prctl(PR_SET_NAME, AWKWARD_NAME) && !kgc_init(&config));
	build();
	scrub_stack();
	join_thread(start_thread(collect_and_overwrite, NULL));
	if (!strcmp(argv[1], "crash"))
		abort();
	if (!strcmp(argv[1], "wait")) {
		void *local = kgc_new_bytes(8);

		CHECK(puts("ready") >= 0 && !fflush(stdout));
		pause();
		kgc_keep_alive(local);
	}
	for (int i = 0; i < 10; i++) {
		make_garbage(MIB);
		usleep(100000);
	}
	return 3;
}
