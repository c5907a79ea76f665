// SPDX-License-Identifier: GPL-2.0
/*
 * A script's honest work on objects: allocation and the barriers.
 */
#include "script.h"

#define WORD		sizeof(uint64_t)
#define PAIR		(2 * WORD)
#define MADE_UP		(SCRIPT_TYPES - 1)
#define DATA		(MADE_UP - 1)
#define MANY_PAIRS	4096
#define MOST_RUNS	6
#define REF_TAG		2

/* Each type is an array of pairs of words, of these kinds. */
static const uint32_t kinds[MADE_UP][2] = {
	{ KGC_SLOT_REF, KGC_SLOT_REF },
	{ KGC_SLOT_REF, 0 },
	{ KGC_SLOT_VALUE, KGC_SLOT_VALUE },
	{ KGC_SLOT_WEAK, KGC_SLOT_WEAK },
	{ KGC_SLOT_WEAK, KGC_SLOT_DEPENDENT_REF },
	{ KGC_SLOT_WEAK, KGC_SLOT_DEPENDENT_VALUE },
	{ 0, 0 },
};

struct slot {
	uint64_t address;
	uint32_t kind;		/* 0 if it is none */
	uint32_t dependent;	/* the kind of the next, if this is a key */
};

static uint32_t add_type(struct script *script, struct kgc_ioc_type arg)
{
	arg.size = sizeof(arg);
	return script_ioctl(script, KGC_IOC_TYPE_ADD, &arg) ? 0 : arg.id;
}

void script_add_types(struct script *script)
{
	for (int i = 0; i < MADE_UP; i++) {
		const struct kgc_slot_run runs[] = {
			{ 0, !!kinds[i][0], kinds[i][0] }, { WORD, !!kinds[i][1], kinds[i][1] },
		};

		script->types[i] = add_type(script, (struct kgc_ioc_type){
			.element_bytes = PAIR, .nr_runs = 2, .runs = (uintptr_t)runs });
	}
}

void script_make_up_type(struct script *script)
{
	static const char fields[] = "a,b,c,d,e,f";
	struct kgc_ioc_type arg = { .name = "made up" };
	struct kgc_slot_run runs[MOST_RUNS];

	arg.flags = script_pick(script, 8);
	if (arg.flags & KGC_TYPE_NAMES_FIELDS) {
		arg.fields = (uintptr_t)fields;
		arg.field_bytes = script_pick(script, sizeof(fields));
	}
	arg.fixed_bytes = script_pick(script, 16) * 4;
	arg.element_bytes = script_pick(script, 8) * 4;
	arg.nr_runs = script_pick(script, MOST_RUNS + 1);
	arg.runs = (uintptr_t)runs;
	for (uint32_t i = 0; i < arg.nr_runs; i++) {
		runs[i].offset = script_pick(script, 12) * WORD;
		runs[i].count = script_pick(script, 3);
		runs[i].kind = 1 + script_pick(script, KGC_SLOT_DEPENDENT_VALUE);
	}
	script->types[MADE_UP] = add_type(script, arg);
}

size_t script_words(uint64_t object)
{
	uint64_t header = object ? peek(object - KGC_HEADER_BYTES) : 0;
	uint64_t bytes = header >> KGC_HEADER_SIZE_SHIFT;

	return (header & KGC_HEADER_LARGE ? bytes : bytes & KGC_HEADER_SIZE_MASK) / WORD;
}

static uint64_t bump(struct script *script, uint32_t type, size_t bytes)
{
	struct kgc_thread_block *block = script->block;
	uint64_t start = block->cursor, end = start + KGC_HEADER_BYTES + bytes;

	if (!script_checked(script, start) ||
	    end > __atomic_load_n(&block->alloc_limit, __ATOMIC_RELAXED))
		return 0;
	block->cursor = end;
	poke(start, bytes << KGC_HEADER_SIZE_SHIFT | type << KGC_HEADER_TYPE_SHIFT);
	poke_bytes(start + KGC_HEADER_BYTES, 0, bytes);
	return start + KGC_HEADER_BYTES;
}

/* Only the kernel knows which sizes suit a type that was made up. */
static uint64_t allocate(struct script *script, int index, size_t bytes)
{
	bool small = index != MADE_UP && bytes && bytes <= KGC_INLINE_BYTES;
	uint32_t type = script->types[index];
	uint64_t object = small && type ? bump(script, type, bytes) : 0;
	struct kgc_ioc_alloc arg = { .size = sizeof(arg), .type = type, .bytes = bytes };

	if (object || script_ioctl(script, small ? KGC_IOC_REFILL : KGC_IOC_ALLOC, &arg))
		return object;
	return small ? bump(script, type, bytes) : script_checked(script, script->block->handed);
}

void script_allocate(struct script *script)
{
	static const uint8_t shifts[16] = { [11] = 3, 6, 8, 10, 13 };
	uint64_t *object = script_object(script);
	int index = script_pick(script, SCRIPT_TYPES);
	size_t count = script_pick(script, 16);

	count <<= shifts[script_pick(script, 16)];
	/* Each cycle would go through the slots again. Data fills a heap just as well. */
	if (count > MANY_PAIRS && index != MADE_UP && script_pick(script, 16) != 1)
		index = DATA;
	*object = allocate(script, index, count * (index == MADE_UP ? 4 : PAIR));
}

static struct slot slot_of(const struct script *script, uint64_t object, size_t word)
{
	uint64_t type = peek(object - KGC_HEADER_BYTES) >> KGC_HEADER_TYPE_SHIFT;
	uint64_t address = object + word * WORD;

	for (int i = 0; i < MADE_UP && script_checked(script, address); i++) {
		if (script->types[i] != (type & KGC_HEADER_TYPE_MASK))
			continue;
		if (kinds[i][1] >= KGC_SLOT_DEPENDENT_REF)
			return (struct slot){ address - word % 2 * WORD, kinds[i][0], kinds[i][1] };
		return (struct slot){ address, kinds[i][word % 2], 0 };
	}
	return (struct slot){};
}

static struct slot pick_slot(struct script *script)
{
	uint64_t object = *script_object(script);
	size_t words = script_words(object);

	return words ? slot_of(script, object, script_pick(script, (uint32_t)words)) :
		       (struct slot){};
}

/* Stores and loads log at most four references. */
static bool make_room_in_log(struct script *script)
{
	return script->block->log_count < script->layout.log_capacity - 4 ||
	       !SCRIPT_CALL(script, KGC_IOC_SYNC, kgc_ioc_plain, .flags = KGC_SYNC_LOG);
}

static void log_ref(struct script *script, uint64_t word)
{
	struct kgc_thread_block *block = script->block;
	uint32_t count = block->log_count;

	if ((word & block->log_mask) && count < script->layout.log_capacity) {
		poke(script->layout.log + count * WORD, word & KGC_REF_BITS);
		block->log_count = count + 1;
	}
}

static void write_slot(struct script *script, uint64_t address, uint32_t kind, uint64_t target)
{
	bool tagged = kind == KGC_SLOT_VALUE || kind == KGC_SLOT_DEPENDENT_VALUE;
	uint64_t card = script->block->cards + ((address - script->layout.base) >> KGC_CARD_SHIFT);
	uint64_t word = target ? target | script->block->good_colours | tagged * REF_TAG : tagged;

	if (kind != KGC_SLOT_WEAK)
		log_ref(script, peek(address));
	if (script->block->flags & KGC_THREAD_LOG_STORED)
		log_ref(script, word);
	poke(address, word);
	if (card > script->layout.base && card < script->layout.log)
		poke_bytes(card, 1, 1);
}

/* An ephemeron is set only while it is empty. */
static void store(struct script *script, struct slot slot, uint64_t target, uint64_t dependent)
{
	if (!slot.kind || !make_room_in_log(script) ||
	    (slot.dependent && (!target || peek(slot.address) || peek(slot.address + WORD))))
		return;
	write_slot(script, slot.address, slot.kind, target);
	if (slot.dependent)
		write_slot(script, slot.address + WORD, slot.dependent, dependent);
}

void script_store(struct script *script)
{
	struct slot slot = pick_slot(script);
	uint64_t target = *script_object(script);

	store(script, slot, target, slot.dependent ? *script_object(script) : 0);
}

void script_check_store(struct script *script)
{
	uint64_t holder = *script_object(script), target = *script_object(script);
	struct slot slot = script_words(holder) ? slot_of(script, holder, 0) : (struct slot){};

	if (slot.kind)
		SCRIPT_CALL(script, KGC_IOC_CHECK_STORE, kgc_ioc_check_store, .slot = slot.address,
			    .target = target, .kind = slot.kind);
}

/* Hangs new objects from the slots of one, or makes a list of them, with garbage between. */
void script_allocate_many(struct script *script)
{
	uint64_t *holder = script_object(script);
	size_t count = script_pick(script, 256), bytes = PAIR << script_pick(script, 8);
	size_t period = 1 + script_pick(script, 4);
	bool list = script_pick(script, 2);

	for (size_t i = 0; i < count * 4 && script->next < script->end; i++) {
		uint64_t object = allocate(script, 0, bytes);

		if (!object)
			return;
		if (i % period)
			continue;
		if (list) {
			store(script, slot_of(script, object, 0), *holder, 0);
			*holder = object;
		} else if (i < script_words(*holder)) {
			store(script, slot_of(script, *holder, i), object, object);
		}
	}
}

/* Returns 0 if the thread has taken up a new state, which would mean starting again. */
static uint64_t ask(struct script *script, unsigned long request, uint64_t ref)
{
	struct kgc_ioc_ref arg = { sizeof(arg), 0, ref, script->block->sequence, 0 };

	return script_ioctl(script, request, &arg) ? 0 : arg.out_address;
}

void script_load(struct script *script)
{
	const uint64_t colours = script->layout.colours[0] | script->layout.colours[1];
	struct kgc_thread_block *block = script->block;
	struct slot slot = pick_slot(script);
	uint64_t word, object;

	if (!slot.kind || !make_room_in_log(script))
		return;
	word = peek(slot.address);
	object = word & KGC_REF_BITS & block->load_mask;
	if (object & colours)
		object = ask(script, KGC_IOC_HEAL, word & KGC_REF_BITS);
	if (object && slot.kind == KGC_SLOT_WEAK && block->log_mask) {
		if (block->flags & KGC_THREAD_ASK_WEAK)
			object = ask(script, KGC_IOC_ASK_WEAK, object | block->good_colours);
		if (!object || !peek(slot.address))
			return;
		log_ref(script, object | block->good_colours);
	}
	if (script_checked(script, object))
		*script_object(script) = object;
}
