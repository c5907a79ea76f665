// SPDX-License-Identifier: GPL-2.0
/*
 * Writes to standard output a snapshot of the heap that check.js expects.
 */
#include <kgc.h>

#define LENGTH	1000

/* With a slot it is no array, which a stale word on a stack could keep by accident. */
struct text {
	KGC_REF(void) unused;
	char bytes[32];
};

struct cell {
	KGC_REF(struct cell) rest;
	KGC_REF(struct text) text;
};

struct watcher {
	KGC_WEAK(struct cell) watched;
	KGC_REF(void) items[];
};

KGC_DEFINE_TYPE(text_type, struct text, unused);
KGC_DEFINE_TYPE(cell_type, struct cell, rest, text);
KGC_DEFINE_FLEX_TYPE(watcher_type, struct watcher, items, watched);
KGC__DEFINE(awkward_type, "<b>\"]},\\\n", 8, 0, { 0, 0, 0 });

static KGC_ROOT(struct cell) list;

/* In a thread, so that no stack holds a part of it afterwards. */
static void *build(void *unused)
{
	struct watcher *watcher;

	/* The main thread has the address of the heap, and so holds its first object. */
	kgc_new_bytes(1024);
	watcher = kgc_new_flex(&watcher_type, 3);
	for (int i = 0; i < LENGTH; i++) {
		struct cell *cell = kgc_new(&cell_type);
		struct text *text = kgc_new(&text_type);

		snprintf(text->bytes, sizeof(text->bytes), "a secret");
		kgc_store(&cell->text, text);
		kgc_store(&cell->rest, kgc_root_get(&list));
		kgc_root_set(&list, cell);
		if (i == LENGTH / 2)
			kgc_store_weak(&watcher->watched, cell);
	}
	kgc_store(&watcher->items[2], kgc_new(&awkward_type));
	kgc_pin(watcher);
	return unused;
}

int main(void)
{
	pthread_t thread;

	return kgc_init(NULL) || pthread_create(&thread, NULL, build, NULL) ||
	       pthread_join(thread, NULL) || kgc_snapshot(STDOUT_FILENO);
}
