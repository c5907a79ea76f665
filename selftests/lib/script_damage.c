// SPDX-License-Identifier: GPL-2.0
/*
 * The steps of a script that break the rules. Their values are nearly right, since
 * plain noise would stop at the kernel's first check.
 */
#include "script.h"

#define WORD		sizeof(uint64_t)

static uint64_t any_bits(struct script *script)
{
	uint64_t high = script_pick(script, 1ULL << 32);

	return high << 32 | script_pick(script, 1ULL << 32);
}

/* Near an object, near the edge of a region, or anywhere in the first of them. */
static uint64_t any_place(struct script *script)
{
	const struct kgc_thread_block *layout = &script->layout;
	uint64_t offset = *script_object(script) - layout->base;

	switch (script_pick(script, 4)) {
	case 0:
		offset = script_pick(script, 24) << layout->region_shift;
		break;
	case 1:
		offset = script_pick(script, 3 << 18) * WORD;
		break;
	}
	offset += (script_pick(script, 16) - 8) * WORD;
	return layout->base + (offset & (layout->heap_bytes - WORD));
}

static uint64_t any_ref(struct script *script)
{
	uint64_t place = script_pick(script, 2) ? any_place(script) : *script_object(script);
	uint64_t colours = script_pick(script, 32);

	return place | (colours < 16 ? colours * script->layout.heap_bytes :
				       script->block->good_colours);
}

static uint64_t any_header(struct script *script)
{
	uint64_t header = script->types[script_pick(script, SCRIPT_TYPES)] << KGC_HEADER_TYPE_SHIFT;
	uint64_t bytes = script_pick(script, 256);

	header |= script_pick(script, 4);
	return header | bytes << script_pick(script, 16) << KGC_HEADER_SIZE_SHIFT;
}

uint64_t script_any_word(struct script *script)
{
	switch (script_pick(script, 8)) {
	case 0:
		return script_pick(script, 256);
	case 1:
		return any_bits(script);
	case 2:
		return -script_pick(script, 256);
	case 3:
		return any_header(script);
	case 4:
		return any_place(script) + script_pick(script, 2) * script_pick(script, WORD);
	default:
		return any_ref(script);
	}
}

static void forge_header(struct script *script)
{
	uint64_t object = *script_object(script);

	if (object)
		poke(object - KGC_HEADER_BYTES, any_header(script));
}

static void flip_header_bit(struct script *script)
{
	uint64_t object = *script_object(script), header = object - KGC_HEADER_BYTES;

	if (object)
		poke(header, peek(header) ^ 1ULL << script_pick(script, 64));
}

static void forge_slot(struct script *script)
{
	uint64_t object = *script_object(script);
	uint64_t slot = object + script_pick(script, (uint16_t)script_words(object)) * WORD;

	if (object)
		poke(slot, script_any_word(script));
}

/* Objects that overlap, each of which has a good header and a slot that leads to it. */
static void forge_objects(struct script *script)
{
	uint64_t holder = *script_object(script), place = any_place(script);
	uint64_t header = any_header(script);
	size_t count = script_pick(script, 1 << 16), words = script_words(holder);

	for (size_t i = 0; i < count && i < words; i++) {
		poke(place + i * WORD, header);
		poke(holder + i * WORD, (place + (i + 1) * WORD) | script->block->good_colours);
	}
}

static void scribble(struct script *script)
{
	uint64_t place = any_place(script), word = script_any_word(script);

	for (size_t i = 0, count = 1 << script_pick(script, 8); i < count; i++)
		poke(place + i * WORD, word);
}

static void forge_cards(struct script *script)
{
	const struct kgc_thread_block *layout = &script->layout;
	uint64_t offset = any_place(script) - layout->base;
	int byte = script_pick(script, 3) * 0x7f;

	offset += script_pick(script, 2) * layout->heap_bytes;
	poke_bytes(layout->base + layout->heap_bytes + (offset >> KGC_CARD_SHIFT), byte,
		   1 << script_pick(script, 12));
}

static void forge_log(struct script *script)
{
	uint64_t word = script_any_word(script);
	size_t count = script_pick(script, 4) ? 1 : script->layout.log_capacity;

	for (size_t i = 0; i < count; i++)
		poke(script->layout.log + i * WORD, word);
	script->block->log_count = script_pick(script, 4) ? count : script_any_word(script);
}

static void forge_block(struct script *script)
{
	uint64_t *words = (uint64_t *)script->block;
	size_t index = script_pick(script, sizeof(*script->block) / WORD);

	words[index] = script_any_word(script);
}

/* Nothing tells the collector of this pointer's past. */
static void forge_root(struct script *script)
{
	uint64_t *object = script_object(script);

	*object = any_place(script) | WORD;
}

/* In the first records of ranges, or in their states. */
static void forge_record(struct script *script)
{
	uint64_t word = script->layout.stack_table + script_pick(script, 64) * WORD;

	poke(word, script_any_word(script));
}

static void check_any_store(struct script *script)
{
	struct kgc_ioc_check_store arg = { .size = sizeof(arg), .slot = any_place(script) };

	arg.target = script_pick(script, 2) ? *script_object(script) : script_any_word(script);
	arg.kind = script_pick(script, 8);
	script_ioctl(script, KGC_IOC_CHECK_STORE, &arg);
}

void script_damage(struct script *script)
{
	static void (*const damages[])(struct script *script) = {
		forge_header, flip_header_bit, forge_slot, forge_slot, forge_objects, scribble,
		forge_cards, forge_log, forge_block, forge_block, forge_root, forge_record,
		script_forge_ioctl, script_forge_ioctl, script_forge_ioctl, script_forge_ioctl,
		script_forge_ioctl, script_misuse_fork, check_any_store,
	};

	script->damaged = true;
	damages[script_pick(script, sizeof(damages) / sizeof(*damages))](script);
}
