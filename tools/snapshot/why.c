// SPDX-License-Identifier: GPL-2.0
#include "why.h"

/* The others count only in the total. */
#define MAX_PATHS	10

/* This many of the ways back to a step are enough to show what kind of structure it is. */
#define MAX_LOOPS	4

/* Sets of kinds. A stack's pointer into a structure is often just passing, so stacks come late. */
static const uint32_t search_order[] = {
	1 << KGC_RECORD_VARIABLE | 1 << KGC_RECORD_PIN, 1 << KGC_RECORD_QUEUE,
	1 << KGC_RECORD_RANGE, 1 << KGC_RECORD_THREAD, 1 << KGC__HOLDER_LOST, 0,
};

/* An edge's label, without any index, and the type that has that edge or that it leads to. */
struct step {
	uint32_t label;
	uint32_t type;
};

struct tally {
	size_t objects;
	size_t bytes;
	size_t retained;
};

/* One without a @parent is a root, and its step's label is the number of its name. */
struct path {
	uint32_t parent;
	struct step step;
	uint32_t nr_loops;
	struct step loops[MAX_LOOPS];
	struct tally tally;
};

/**
 * struct why - one search
 * @graph: The snapshot.
 * @wanted: For each type, whether it is the one in question.
 * @paths: Each &struct path. Number 0 is none.
 * @roots: Finds the path of a root by the hash of its name.
 * @steps: Numbers the steps.
 * @next: Finds a path by the one before and the number of a step.
 * @path_of: For each node, its path, or 0 until it is reached.
 * @keeper_of: For each node, the path of the last wanted object on the way to it, or 0.
 * @queue: The nodes in the order in which they were reached.
 * @reached: How many those are.
 */
struct why {
	const struct kgc__graph *graph;
	bool wanted[KGC_MAX_TYPES + 1];
	struct kgc__vector paths;
	struct kgc__table roots;
	struct kgc__table steps;
	struct kgc__table next;
	uint32_t *path_of;
	uint32_t *keeper_of;
	uint32_t *queue;
	size_t reached;
};

static struct path *path_at(const struct why *why, uint32_t number)
{
	return KGC__ITEMS(struct path, why->paths) + number;
}

static bool is_wanted(const struct why *why, uint32_t node)
{
	return kgc__is_object(why->graph, node) &&
	       why->wanted[kgc__node_at(why->graph, node)->type];
}

static bool choose_types(struct why *why, const char *prefix, const char *type)
{
	const struct kgc__names *names = &why->graph->names;
	bool found = false;

	for (uint32_t id = 1; id <= KGC_MAX_TYPES; id++) {
		const char *name = kgc__string(names, names->types[id].name);

		why->wanted[id] = names->types[id].name && !strncmp(name, prefix, strlen(prefix)) &&
				  !strcmp(name + strlen(prefix), type);
		found |= why->wanted[id];
	}
	return found;
}

/* This and the next three return a path, or 0 without memory. */
static uint32_t add_path(struct why *why, uint32_t parent, struct step step)
{
	const struct path path = { .parent = parent, .step = step };

	return kgc__vector_add(&why->paths, sizeof(path), &path, 1) ? 0 : why->paths.count - 1;
}

/* Holders with the same name are one root. The hash is FNV-1a. */
static uint32_t root_path(struct why *why, uint32_t holder)
{
	uint32_t path, name = kgc__node_name(why->graph, holder);
	uint64_t hash = 0xcbf29ce484222325;

	for (const char *c = kgc__string(&why->graph->names, name); *c; c++)
		hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
	path = kgc__table_get(&why->roots, hash);
	if (path)
		return path;
	path = add_path(why, 0, (struct step){ name, 0 });
	return path && !kgc__table_add(&why->roots, hash, path) ? path : 0;
}

/* Plain arrays serve for everything, so two are the same thing only if one field leads to both. */
static uint32_t fold_or_extend(struct why *why, uint32_t from, struct step step)
{
	bool is_array = !why->graph->names.types[step.type].fixed_bytes;

	for (uint32_t earlier = from; path_at(why, earlier)->parent;
	     earlier = path_at(why, earlier)->parent) {
		struct path *path = path_at(why, earlier);

		if (path->step.type != step.type || (is_array && path->step.label != step.label))
			continue;
		if (path->nr_loops < MAX_LOOPS)
			path->loops[path->nr_loops++] =
				(struct step){ step.label, path_at(why, from)->step.type };
		return earlier;
	}
	return add_path(why, from, step);
}

static uint32_t follow(struct why *why, uint32_t from, const struct kgc__edge *edge)
{
	bool is_element = (edge->label & KGC__EDGE_KIND) == KGC__EDGE_ELEMENT;
	struct step step = { is_element ? KGC__EDGE_ELEMENT : edge->label,
			     kgc__node_at(why->graph, edge->to)->type };
	uint64_t key = (uint64_t)step.label << 32 | step.type;
	uint32_t path, number = kgc__table_get(&why->steps, key);

	if (!number) {
		number = why->steps.count + 1;
		if (kgc__table_add(&why->steps, key, number))
			return 0;
	}
	key = (uint64_t)from << 32 | number;
	path = kgc__table_get(&why->next, key);
	if (path)
		return path;
	path = fold_or_extend(why, from, step);
	return path && !kgc__table_add(&why->next, key, path) ? path : 0;
}

/* Searches breadth first from the holders of @kinds, among the nodes that have no path yet. */
static int search_from(struct why *why, uint32_t kinds)
{
	const struct kgc__graph *graph = why->graph;
	size_t done = why->reached;

	for (uint32_t node = graph->nr_objects + 1; node < graph->nodes.count; node++) {
		if (!(kinds >> kgc__node_at(graph, node)->type & 1))
			continue;
		why->path_of[node] = root_path(why, node);
		if (!why->path_of[node])
			return -ENOMEM;
		why->queue[why->reached++] = node;
	}
	while (done < why->reached) {
		uint32_t from = why->queue[done++];

		for (const struct kgc__edge *edge = kgc__edges_of(graph, from);
		     edge < kgc__edges_of(graph, from + 1); edge++) {
			uint32_t path, to = edge->to;

			if (!kgc__is_strong(edge) || why->path_of[to])
				continue;
			path = follow(why, why->path_of[from], edge);
			if (!path)
				return -ENOMEM;
			why->path_of[to] = path;
			why->keeper_of[to] = is_wanted(why, to) ? path : why->keeper_of[from];
			why->queue[why->reached++] = to;
		}
	}
	return 0;
}

/* What the root does not lead to when the wanted objects are closed is what they retain. */
static int count(struct why *why)
{
	const struct kgc__graph *graph = why->graph;
	unsigned char *states = malloc(graph->nodes.count);

	if (!states)
		return -ENOMEM;
	for (uint32_t node = 0; node < graph->nodes.count; node++)
		states[node] = is_wanted(why, node) ? KGC__REACHED : KGC__UNSEEN;
	kgc__flood(graph, 0, states, why->queue);
	for (uint32_t node = 1; node <= graph->nr_objects; node++) {
		struct tally *tally = &path_at(why, why->keeper_of[node])->tally;
		uint64_t bytes = kgc__node_at(graph, node)->bytes;

		if (is_wanted(why, node)) {
			tally->objects++;
			tally->bytes += bytes;
		}
		if (is_wanted(why, node) || states[node] != KGC__REACHED)
			tally->retained += bytes;
	}
	free(states);
	return 0;
}

static void print_string(const char *before, const char *string)
{
	printf("%s\"", before);
	for (const unsigned char *c = (const unsigned char *)string; *c; c++)
		printf(*c >= ' ' && *c <= '~' && *c != '"' && *c != '\\' ? "%c" : "\\u%04x", *c);
	putchar('"');
}

/* An element of a tail goes by the tail's name, if its @type has one. */
static void word_element(const struct kgc__names *names, uint32_t type, char *name)
{
	uint64_t offset = names->types[type].fixed_bytes;
	const char *field = kgc__find_field(kgc__string(names, names->types[type].fields), offset,
					    &offset);

	kgc__word_slot(name, field ?: "", 0, true);
	if (!strstr(name, "[]"))
		strcat(name, "[]");
}

/* The step leaves an object of the type @from, or a root if that is 0. The JSON stays open. */
static void print_step(const struct why *why, struct step step, uint32_t from)
{
	const struct kgc__names *names = &why->graph->names;
	char element[KGC__NAME_BYTES + sizeof("[]")] = "";

	if (from && step.label == KGC__EDGE_ELEMENT)
		word_element(names, from, element);
	print_string("{\"field\":", step.label == KGC__EDGE_ELEMENT ? element :
		     kgc__string(names, step.label & ~KGC__EDGE_KIND));
	print_string(",\"type\":", kgc__string(names, names->types[step.type].name));
}

static void print_tally(const struct tally *tally)
{
	printf("{\"objects\":%zu,\"bytes\":%zu,\"retained\":%zu",
	       tally->objects, tally->bytes, tally->retained);
}

/* A path may be very long, so it is turned round in the queue, which has room for any. */
static void print_path(const struct why *why, uint32_t number)
{
	size_t length = 0;

	print_tally(&path_at(why, number)->tally);
	for (; path_at(why, number)->parent; number = path_at(why, number)->parent)
		why->queue[length++] = number;
	print_string(",\"root\":",
		     kgc__string(&why->graph->names, path_at(why, number)->step.label));
	printf(",\"steps\":[");
	while (length--) {
		const struct path *path = path_at(why, why->queue[length]);

		print_step(why, path->step, path_at(why, path->parent)->step.type);
		printf(",\"again\":[");
		for (uint32_t i = 0; i < path->nr_loops; i++) {
			print_step(why, path->loops[i], path->loops[i].type);
			printf(i + 1 < path->nr_loops ? "}," : "}");
		}
		printf(length ? "]}," : "]}");
	}
	printf("]}");
}

/* Empties the tallies of the paths that it prints. */
static void print_paths(struct why *why)
{
	struct tally total = {};

	for (uint32_t i = 1; i < why->paths.count; i++) {
		total.objects += path_at(why, i)->tally.objects;
		total.bytes += path_at(why, i)->tally.bytes;
		total.retained += path_at(why, i)->tally.retained;
	}
	print_tally(&total);
	printf(",\"paths\":[");
	for (int printed = 0; printed < MAX_PATHS; printed++) {
		uint32_t best = 0;

		for (uint32_t i = 1; i < why->paths.count; i++)
			if (path_at(why, i)->tally.objects > path_at(why, best)->tally.objects)
				best = i;
		if (!best)
			break;
		if (printed)
			putchar(',');
		print_path(why, best);
		path_at(why, best)->tally = (struct tally){};
	}
	printf("]}\n");
}

static int search(struct why *why, const char *type)
{
	size_t nodes = why->graph->nodes.count;
	const struct path none = {};
	int err = 0;

	if (!choose_types(why, "", type) && !choose_types(why, "struct ", type))
		return -ENOENT;
	why->path_of = calloc(nodes, sizeof(uint32_t));
	why->keeper_of = calloc(nodes, sizeof(uint32_t));
	why->queue = calloc(nodes, sizeof(uint32_t));
	if (!why->path_of || !why->keeper_of || !why->queue ||
	    kgc__vector_add(&why->paths, sizeof(none), &none, 1))
		return -ENOMEM;
	for (const uint32_t *kinds = search_order; *kinds && !err; kinds++)
		err = search_from(why, *kinds);
	return err ?: count(why);
}

int why_print(const struct kgc__graph *graph, const char *type)
{
	struct why *why = calloc(1, sizeof(*why));
	int err;

	if (!why)
		return -ENOMEM;
	why->graph = graph;
	err = search(why, type);
	if (!err)
		print_paths(why);
	free(why->paths.items);
	free(why->roots.entries);
	free(why->steps.entries);
	free(why->next.entries);
	free(why->path_of);
	free(why->keeper_of);
	free(why->queue);
	free(why);
	return err;
}
