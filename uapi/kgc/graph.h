/* SPDX-License-Identifier: MIT */
/*
 * A snapshot as a graph. Node 0 is the root, the objects follow in the order of their addresses,
 * and then come the holders: one for each thread, range, queue and KGC_ROOT(), and one for the
 * pins. The last holder takes the objects whose paths the program changed while they were read.
 * So strong edges lead from the root to every node.
 */
#ifndef KGC_GRAPH_H
#define KGC_GRAPH_H

#include "names.h"

/* An edge's label is one of these, plus the number of a string or the index of an element. */
#define KGC__EDGE_FIELD		0x00000000U
#define KGC__EDGE_ELEMENT	0x40000000U
#define KGC__EDGE_WEAK		0x80000000U
#define KGC__EDGE_IMPLIED	0xc0000000U	/* strong, but no slot of its source */
#define KGC__EDGE_KIND		0xc0000000U

/* The last holder's kind, which no record has. */
#define KGC__HOLDER_LOST	KGC_RECORD_END

struct kgc__edge {
	uint32_t to;
	uint32_t label;
};

/* For a holder, @type is the kind of its records. Its edges end where the next node's begin. */
struct kgc__node {
	uint64_t bytes : 48;
	uint64_t type : 16;
	uint32_t first_edge;
	uint32_t id;
};

/* Which objects start in one MiB of the heap. No two start within 16 bytes of each other. */
#define KGC__BLOCK_WORDS	1024
#define KGC__BLOCK_PLACES	(2 * 64 * KGC__BLOCK_WORDS)

struct kgc__block {
	uint64_t starts[KGC__BLOCK_WORDS];
	uint32_t first_node[KGC__BLOCK_WORDS];
};

struct kgc__holder {
	uint32_t name;
	uint32_t nr_edges;
};

/* May replace the default @name of the holder whose records have @kind and @value. */
typedef void kgc__holder_namer(void *context, uint32_t kind, uint64_t value, char *name);

/*
 * A snapshot.
 * @names: Its strings.
 * @nodes: Each &struct kgc__node, and room for one more that ends the edges.
 * @edges: Each &struct kgc__edge, in the order of their sources.
 * @nr_objects: How many nodes are objects.
 * @holders: A &struct kgc__holder for each node after those.
 * @blocks: Pointers to &struct kgc__block by address, or NULL. They find an object's node.
 * @by_record: Finds a holder's node.
 * @keyed: The string for an edge from a key to its ephemeron's value.
 * @owned: That for an edge from an owner to what its range holds.
 * @namer: Optional.
 * @context: For that.
 */
struct kgc__graph {
	struct kgc__names names;
	struct kgc__vector nodes;
	struct kgc__vector edges;
	uint32_t nr_objects;
	struct kgc__vector holders;
	struct kgc__vector blocks;
	struct kgc__table by_record;
	uint32_t keyed;
	uint32_t owned;
	kgc__holder_namer *namer;
	void *context;
};

KGC__FAST struct kgc__node *kgc__node_at(const struct kgc__graph *graph, size_t number)
{
	return KGC__ITEMS(struct kgc__node, graph->nodes) + number;
}

KGC__FAST struct kgc__edge *kgc__edges_of(const struct kgc__graph *graph, size_t number)
{
	return KGC__ITEMS(struct kgc__edge, graph->edges) + kgc__node_at(graph, number)->first_edge;
}

KGC__FAST bool kgc__is_strong(const struct kgc__edge *edge)
{
	return (edge->label & KGC__EDGE_KIND) != KGC__EDGE_WEAK;
}

KGC__FAST bool kgc__is_object(const struct kgc__graph *graph, size_t number)
{
	return number && number <= graph->nr_objects;
}

KGC__FAST struct kgc__holder *kgc__holder_at(const struct kgc__graph *graph, size_t number)
{
	return KGC__ITEMS(struct kgc__holder, graph->holders) + (number - graph->nr_objects - 1);
}

/* The number of its string. */
KGC__FAST uint32_t kgc__node_name(const struct kgc__graph *graph, size_t number)
{
	if (kgc__is_object(graph, number))
		return graph->names.types[kgc__node_at(graph, number)->type].name;
	return number ? kgc__holder_at(graph, number)->name : 0;
}

static inline int kgc__note_object(struct kgc__graph *graph, uint64_t place)
{
	uint64_t bit = (uint64_t)1 << place / 2 % 64, *starts;
	struct kgc__block *none = NULL, **block;

	while (graph->blocks.count <= place / KGC__BLOCK_PLACES)
		if (kgc__vector_add(&graph->blocks, sizeof(void *), &none, 1))
			return -ENOMEM;
	block = KGC__ITEMS(struct kgc__block *, graph->blocks) + place / KGC__BLOCK_PLACES;
	if (!*block)
		*block = (struct kgc__block *)calloc(1, sizeof(**block));
	if (!*block)
		return -ENOMEM;
	starts = &(*block)->starts[place % KGC__BLOCK_PLACES / 128];
	if (*starts & bit)
		return -EIO;
	*starts |= bit;
	graph->nr_objects++;
	return 0;
}

/* The builtin is a library call unless the program is built for a newer CPU. */
KGC__FAST uint32_t kgc__count_bits(uint64_t word)
{
	word -= word >> 1 & 0x5555555555555555;
	word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
	return (uint32_t)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

/* Returns 0 if no object is at @place. */
KGC__FAST uint32_t kgc__object_node(const struct kgc__graph *graph, uint64_t place)
{
	uint64_t bit = (uint64_t)1 << place / 2 % 64;
	size_t word = place % KGC__BLOCK_PLACES / 128;
	const struct kgc__block *block = place / KGC__BLOCK_PLACES < graph->blocks.count ?
		KGC__ITEMS(struct kgc__block *, graph->blocks)[place / KGC__BLOCK_PLACES] : NULL;

	if (!block || !(block->starts[word] & bit))
		return 0;
	return block->first_node[word] + kgc__count_bits(block->starts[word] & (bit - 1));
}

/* The first pass names the types, numbers the objects, and makes zeroed nodes for them. */
static inline int kgc__find_objects(struct kgc__graph *graph, const uint64_t *at)
{
	struct kgc__record record;
	uint32_t number = 1;
	size_t i, word;
	int err = 0;

	while (!err && kgc__next_record(&at, &record)) {
		if (record.kind == KGC_RECORD_OBJECT)
			err = kgc__note_object(graph, record.place);
		else if (record.kind == KGC_RECORD_TYPE)
			err = kgc__name_type(&graph->names, &record, &at);
	}
	if (err)
		return err;
	for (i = 0; i < graph->blocks.count; i++) {
		struct kgc__block *block = KGC__ITEMS(struct kgc__block *, graph->blocks)[i];

		for (word = 0; block && word < KGC__BLOCK_WORDS; word++) {
			block->first_node[word] = number;
			number += kgc__count_bits(block->starts[word]);
		}
	}
	graph->nodes.items = calloc(number, sizeof(struct kgc__node));
	graph->nodes.count = number;
	graph->nodes.capacity = number;
	return graph->nodes.items ? 0 : -ENOMEM;
}

static inline void kgc__word_holder(char *name, uint32_t kind, unsigned long long value)
{
	if (kind == KGC_RECORD_THREAD)
		snprintf(name, KGC__NAME_BYTES, "stack of thread %llu", value);
	else if (kind == KGC_RECORD_RANGE && value)
		snprintf(name, KGC__NAME_BYTES, "registered stack %llu", value);
	else if (kind == KGC_RECORD_VARIABLE)
		snprintf(name, KGC__NAME_BYTES, "KGC_ROOT at %#llx", value);
	else if (kind == KGC_RECORD_QUEUE)
		snprintf(name, KGC__NAME_BYTES, "finalization queue %llu", value);
	else if (kind == KGC_RECORD_RANGE)
		snprintf(name, KGC__NAME_BYTES, "registered stacks");
	else if (kind == KGC_RECORD_PIN)
		snprintf(name, KGC__NAME_BYTES, "pins");
	else
		snprintf(name, KGC__NAME_BYTES, "(moved or dropped during the snapshot)");
}

/* Finds or makes the node. Returns 0 without memory. */
static inline uint32_t kgc__holder_node(struct kgc__graph *graph, uint32_t kind, uint64_t value)
{
	uint64_t key = value << KGC_RECORD_PLACE_SHIFT | kind;
	uint32_t number = kgc__table_get(&graph->by_record, key);
	struct kgc__holder holder = KGC__ZERO;
	struct kgc__node node = KGC__ZERO;
	char name[KGC__NAME_BYTES];

	if (number)
		return number;
	kgc__word_holder(name, kind, value);
	if (graph->namer)
		graph->namer(graph->context, kind, value, name);
	holder.name = kgc__add_string(&graph->names, name);
	number = (uint32_t)graph->nodes.count;
	node.type = (uint16_t)kind;
	node.id = 2 * (number - graph->nr_objects);
	if (kgc__vector_add(&graph->holders, sizeof(holder), &holder, 1) ||
	    kgc__vector_add(&graph->nodes, sizeof(node), &node, 1) ||
	    kgc__table_add(&graph->by_record, key, number))
		return 0;
	return number;
}

/*
 * An object's ID follows from its address, so that one which has not moved has the same in the
 * next snapshot. Viewers keep IDs in 32 bits, so the largest heaps have their objects numbered.
 */
KGC__FAST uint32_t kgc__object_id(const struct kgc__graph *graph, uint64_t place, uint32_t number)
{
	bool fits = graph->blocks.count < UINT32_MAX / KGC__BLOCK_PLACES;

	return 3 + 2 * (fits ? (uint32_t)(place / 2) : number);
}

/* The label for a @record of an edge, whose source is the node @from. */
KGC__FAST uint32_t kgc__label(struct kgc__graph *graph, const struct kgc__record *record,
			      uint32_t from)
{
	uint32_t id = (uint32_t)kgc__node_at(graph, from)->type;
	const struct kgc__named_type *type = &graph->names.types[id];
	uint64_t offset = record->value * 8, index = (offset - type->fixed_bytes) / 8;

	if (record->kind == KGC_RECORD_WEAK_EDGE)
		return KGC__EDGE_WEAK | kgc__name_slot(&graph->names, id, offset);
	if (record->kind == KGC_RECORD_KEYED || record->kind == KGC_RECORD_OWNED)
		return KGC__EDGE_IMPLIED |
		       (record->kind == KGC_RECORD_KEYED ? graph->keyed : graph->owned);
	if (record->kind != KGC_RECORD_EDGE)
		return KGC__EDGE_ELEMENT |
		       (kgc__holder_at(graph, from)->nr_edges++ & ~KGC__EDGE_KIND);
	if (type->element_bytes == 8 && offset >= type->fixed_bytes && index <= ~KGC__EDGE_KIND)
		return KGC__EDGE_ELEMENT | (uint32_t)index;
	return KGC__EDGE_FIELD | kgc__name_slot(&graph->names, id, offset);
}

/*
 * The second pass fills in the nodes, and counts the edges of each in its first_edge. The third
 * is @placing: it finds there where the node's next edge goes.
 */
KGC__FAST int kgc__link_nodes(struct kgc__graph *graph, const uint64_t *at, bool placing)
{
	uint32_t from, to, latest = 0;
	struct kgc__record record;
	struct kgc__node *node;
	struct kgc__edge *edge;

	while (kgc__next_record(&at, &record)) {
		if (record.kind >= KGC_RECORD_TYPE)
			continue;
		to = kgc__object_node(graph, record.place);
		if (record.kind == KGC_RECORD_OBJECT) {
			latest = to;
			if (placing)
				continue;
			node = kgc__node_at(graph, to);
			node->bytes = (record.value >> KGC_RECORD_TYPE_BITS) * 8 & 0xffffffffffff;
			node->type = (uint16_t)record.value;
			node->id = kgc__object_id(graph, record.place, to);
			continue;
		}
		from = record.kind <= KGC_RECORD_WEAK_EDGE ? latest :
		       record.kind <= KGC_RECORD_OWNED ? kgc__object_node(graph, record.value) :
		       kgc__holder_node(graph, record.kind, record.value);
		if (!from || !to)
			return to && record.kind > KGC_RECORD_OWNED ? -ENOMEM : -EIO;
		if (placing) {
			edge = kgc__edges_of(graph, from);
			edge->to = to;
			edge->label = kgc__label(graph, &record, from);
		}
		kgc__node_at(graph, from)->first_edge++;
	}
	return graph->names.error;
}

/* Places the edges, after they have been counted. The root gets one to each holder. */
static inline int kgc__place_edges(struct kgc__graph *graph, const uint64_t *at)
{
	uint32_t count, total = 0;
	size_t i;
	int err;

	if (!kgc__holder_node(graph, KGC__HOLDER_LOST, 0) ||
	    !kgc__vector_room(&graph->nodes, sizeof(struct kgc__node), 1))
		return -ENOMEM;
	kgc__node_at(graph, 0)->id = 1;
	kgc__node_at(graph, 0)->first_edge = (uint32_t)graph->holders.count;
	for (i = 0; i < graph->nodes.count; i++) {
		count = kgc__node_at(graph, i)->first_edge;
		kgc__node_at(graph, i)->first_edge = total;
		total += count;
	}
	if (!kgc__vector_room(&graph->edges, sizeof(struct kgc__edge), total))
		return -ENOMEM;
	graph->edges.count = total;
	for (i = 0; i < graph->holders.count; i++) {
		kgc__edges_of(graph, 0)->to = graph->nr_objects + 1 + (uint32_t)i;
		kgc__edges_of(graph, 0)->label = KGC__EDGE_ELEMENT | (uint32_t)i;
		kgc__node_at(graph, 0)->first_edge++;
	}
	err = kgc__link_nodes(graph, at, true);

	/* Each node now says where its edges end, which is where those of the next begin. */
	for (i = graph->nodes.count; i; i--)
		kgc__node_at(graph, i)->first_edge = kgc__node_at(graph, i - 1)->first_edge;
	kgc__node_at(graph, 0)->first_edge = 0;
	return err;
}

/* The states of a node in a search. */
#define KGC__UNSEEN	0
#define KGC__REFERRED	1	/* by another that the root does not lead to */
#define KGC__REACHED	2

/* Reaches all that @start leads to, and returns how many. @stack has room for every node. */
static inline size_t kgc__flood(const struct kgc__graph *graph, uint32_t start,
				unsigned char *states, uint32_t *stack)
{
	size_t depth = 1, reached = 0;

	stack[0] = start;
	states[start] = KGC__REACHED;
	for (; depth; reached++) {
		uint32_t from = stack[--depth];
		const struct kgc__edge *edge = kgc__edges_of(graph, from);
		const struct kgc__edge *end = kgc__edges_of(graph, from + 1);

		for (; edge < end; edge++) {
			if (kgc__is_strong(edge) && states[edge->to] != KGC__REACHED) {
				states[edge->to] = KGC__REACHED;
				stack[depth++] = edge->to;
			}
		}
	}
	return reached;
}

/* The last holder takes those that nothing refers to, and then one from each cycle that is left. */
static inline int kgc__adopt_lost(struct kgc__graph *graph, unsigned char *states, uint32_t *stack)
{
	struct kgc__edge adopted = { 0, KGC__EDGE_ELEMENT };
	const struct kgc__edge *edge;
	uint32_t i, state;

	for (i = 1; i <= graph->nr_objects; i++)
		for (edge = kgc__edges_of(graph, i);
		     states[i] != KGC__REACHED && edge < kgc__edges_of(graph, i + 1); edge++)
			if (kgc__is_strong(edge) && states[edge->to] == KGC__UNSEEN)
				states[edge->to] = KGC__REFERRED;
	for (state = KGC__UNSEEN; state <= KGC__REFERRED; state++) {
		for (i = 1; i <= graph->nr_objects; i++) {
			if (states[i] != state)
				continue;
			adopted.to = i;
			if (kgc__vector_add(&graph->edges, sizeof(adopted), &adopted, 1))
				return -ENOMEM;
			adopted.label = KGC__EDGE_ELEMENT | ((adopted.label + 1) & ~KGC__EDGE_KIND);
			kgc__flood(graph, i, states, stack);
		}
	}
	kgc__node_at(graph, graph->nodes.count)->first_edge = (uint32_t)graph->edges.count;
	return 0;
}

static inline int kgc__connect_graph(struct kgc__graph *graph)
{
	unsigned char *states = (unsigned char *)calloc(graph->nodes.count, 1);
	uint32_t *stack = (uint32_t *)malloc(graph->nodes.count * sizeof(*stack));
	int err = states && stack ? 0 : -ENOMEM;

	if (!err && kgc__flood(graph, 0, states, stack) < graph->nodes.count)
		err = kgc__adopt_lost(graph, states, stack);
	free(states);
	free(stack);
	return err;
}

/* With fewer records than this, every count fits 32 bits and every string fits a label. */
#define KGC__MAX_RECORDS	(1U << 30)

/* Takes a snapshot. @graph is zeroed but for its namer, and is to be destroyed in any case. */
KGC__SLOW int kgc__read_graph(struct kgc__graph *graph, kgc__snapshot_call *call, void *context)
{
	struct kgc__vector words = KGC__ZERO;
	int err = kgc__names_init(&graph->names);

	graph->keyed = kgc__add_string(&graph->names, "(value of an ephemeron with this key)");
	graph->owned = kgc__add_string(&graph->names, "(registered stack that this owns)");
	err = err ? err : kgc__read_records(&words, call, context);
	err = err ? err : words.count < KGC__MAX_RECORDS ? 0 : -EOVERFLOW;
	err = err ? err : kgc__find_objects(graph, KGC__ITEMS(uint64_t, words));
	err = err ? err : kgc__link_nodes(graph, KGC__ITEMS(uint64_t, words), false);
	err = err ? err : kgc__place_edges(graph, KGC__ITEMS(uint64_t, words));
	free(words.items);
	return err ? err : kgc__connect_graph(graph);
}

static inline void kgc__graph_destroy(struct kgc__graph *graph)
{
	size_t i;

	for (i = 0; i < graph->blocks.count; i++)
		free(KGC__ITEMS(struct kgc__block *, graph->blocks)[i]);
	free(graph->blocks.items);
	free(graph->nodes.items);
	free(graph->edges.items);
	free(graph->holders.items);
	free(graph->by_record.entries);
	kgc__names_destroy(&graph->names);
}

#endif /* KGC_GRAPH_H */
