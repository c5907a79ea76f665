/* SPDX-License-Identifier: MIT */
/*
 * Writing a snapshot in V8's .heapsnapshot format. kgcstat uses this writer too.
 */
#ifndef KGC_SNAPSHOT_H
#define KGC_SNAPSHOT_H

#include "device.h"
#include "graph.h"

/* Large enough to hide the cost of write(), and small enough to stay in the cache. */
#define KGC__OUTPUT_BYTES	65536

/* No row of numbers is longer, with what kgc__put_number() may write beyond it. */
#define KGC__ROW_BYTES		128

/* The positions of the kinds in the lists of KGC__V8_META, and how many numbers a node has. */
#define KGC__V8_OBJECT		3
#define KGC__V8_SYNTHETIC	9
#define KGC__V8_ELEMENT		1
#define KGC__V8_PROPERTY	2
#define KGC__V8_INTERNAL	3
#define KGC__V8_WEAK		6
#define KGC__V8_NODE_FIELDS	6

#define KGC__V8_META \
	"{\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\"," \
	"\"detachedness\"]," \
	"\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\"," \
	"\"regexp\",\"number\",\"native\",\"synthetic\",\"concatenated string\"," \
	"\"sliced string\",\"symbol\",\"bigint\",\"object shape\"]," \
	"\"string\",\"number\",\"number\",\"number\",\"number\"]," \
	"\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"]," \
	"\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\"," \
	"\"shortcut\",\"weak\"],\"string_or_number\",\"node\"]," \
	"\"trace_function_info_fields\":[\"function_id\",\"name\",\"script_name\",\"script_id\"," \
	"\"line\",\"column\"]," \
	"\"trace_node_fields\":[\"id\",\"function_info_index\",\"count\",\"size\",\"children\"]," \
	"\"sample_fields\":[\"timestamp_us\",\"last_assigned_id\"]," \
	"\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]}"

/* After an @error, what is put goes nowhere. */
struct kgc__output {
	int fd;
	int error;
	char *at;
	char buffer[KGC__OUTPUT_BYTES];
};

KGC__SLOW void kgc__flush(struct kgc__output *out)
{
	const char *from = out->buffer;

	while (from < out->at && !out->error) {
		ssize_t written = write(out->fd, from, (size_t)(out->at - from));

		if (written > 0)
			from += written;
		else if (!written || errno != EINTR)
			out->error = written ? -errno : -EIO;
	}
	out->at = out->buffer;
}

/* Returns where a row can go. The caller sets @out->at to its end. */
KGC__FAST char *kgc__begin_row(struct kgc__output *out)
{
	if (KGC__UNLIKELY(out->at > out->buffer + KGC__OUTPUT_BYTES - KGC__ROW_BYTES))
		kgc__flush(out);
	return out->at;
}

static inline void kgc__put(struct kgc__output *out, const char *text)
{
	for (; *text; text++) {
		kgc__begin_row(out);
		*out->at++ = *text;
	}
}

/* The eight digits of a @number below 10^8, as bytes from 0 to 9 with the first the lowest. */
KGC__FAST uint64_t kgc__digits(uint64_t number)
{
	uint64_t fours = number / 10000 | number % 10000 << 32;
	uint64_t high = fours * 10486 >> 20 & 0x7f0000007f;
	uint64_t twos = high | (fours - 100 * high) << 16;

	high = twos * 103 >> 10 & 0x000f000f000f000f;
	return high | (twos - 10 * high) << 8;
}

KGC__FAST char *kgc__put_digits(char *at, uint64_t digits, bool padded)
{
	int zeroes = padded ? 0 : __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;

	digits = (digits | 0x3030303030303030) >> 8 * zeroes;
	memcpy(at, &digits, sizeof(digits));
	return at + 8 - zeroes;
}

/* Puts a comma and a @number below 10^16. Most of a snapshot's time would go to printf(). */
KGC__FAST char *kgc__put_number(char *at, uint64_t number)
{
	bool is_long = number >= 100000000;

	*at++ = ',';
	if (number < 10) {
		*at = (char)('0' + number);
		return at + 1;
	}
	if (is_long)
		at = kgc__put_digits(at, kgc__digits(number / 100000000), false);
	return kgc__put_digits(at, kgc__digits(is_long ? number % 100000000 : number), is_long);
}

static inline void kgc__put_string(struct kgc__output *out, const char *string)
{
	kgc__put(out, "\"");
	for (; *string; string++) {
		unsigned char c = (unsigned char)*string;

		kgc__begin_row(out);
		if (c >= ' ' && c <= '~' && c != '"' && c != '\\')
			*out->at++ = (char)c;
		else
			out->at += snprintf(out->at, KGC__ROW_BYTES, "\\u%04x", c);
	}
	kgc__put(out, "\"");
}

/* Some readers go by lines, so each row has its own and begins with its comma, as in V8's files. */
KGC__FAST char *kgc__put_kind(struct kgc__output *out, bool first, int kind)
{
	char *at = kgc__begin_row(out);

	*at = ',';
	at += !first;
	*at++ = (char)('0' + kind);
	return at;
}

static inline void kgc__put_nodes(struct kgc__output *out, const struct kgc__graph *graph)
{
	size_t i;

	for (i = 0; i < graph->nodes.count && !out->error; i++) {
		const struct kgc__node *node = kgc__node_at(graph, i);
		uint64_t bytes = node->bytes;
		char *at = kgc__put_kind(out, !i, kgc__is_object(graph, i) ? KGC__V8_OBJECT :
									     KGC__V8_SYNTHETIC);

		at = kgc__put_number(at, kgc__node_name(graph, i));
		at = kgc__put_number(at, node->id);
		/* Viewers keep sizes in 32 bits. */
		at = kgc__put_number(at, bytes < UINT32_MAX ? bytes : UINT32_MAX);
		at = kgc__put_number(at, node[1].first_edge - node->first_edge);
		at = kgc__put_number(at, 0);
		*at = '\n';
		out->at = at + 1;
	}
}

static inline void kgc__put_edges(struct kgc__output *out, const struct kgc__graph *graph)
{
	static const char kinds[] = {
		KGC__V8_PROPERTY, KGC__V8_ELEMENT, KGC__V8_WEAK, KGC__V8_INTERNAL,
	};
	size_t i;

	for (i = 0; i < graph->edges.count && !out->error; i++) {
		const struct kgc__edge *edge = KGC__ITEMS(struct kgc__edge, graph->edges) + i;
		char *at = kgc__put_kind(out, !i, kinds[edge->label / KGC__EDGE_ELEMENT]);

		at = kgc__put_number(at, edge->label & ~KGC__EDGE_KIND);
		at = kgc__put_number(at, (uint64_t)edge->to * KGC__V8_NODE_FIELDS);
		*at = '\n';
		out->at = at + 1;
	}
}

KGC__SLOW int kgc__write_graph(const struct kgc__graph *graph, int fd)
{
	struct kgc__output *out = (struct kgc__output *)malloc(sizeof(*out));
	char counts[KGC__ROW_BYTES];
	uint32_t i;
	int err;

	if (!out)
		return -ENOMEM;
	out->fd = fd;
	out->error = 0;
	out->at = out->buffer;
	snprintf(counts, sizeof(counts), ",\"node_count\":%zu,\"edge_count\":%zu",
		 graph->nodes.count, graph->edges.count);
	kgc__put(out, "{\"snapshot\":{\"meta\":" KGC__V8_META);
	kgc__put(out, counts);
	kgc__put(out, ",\"trace_function_count\":0},\n\"nodes\":[");
	kgc__put_nodes(out, graph);
	kgc__put(out, "],\n\"edges\":[");
	kgc__put_edges(out, graph);
	kgc__put(out, "],\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n");
	kgc__put(out, "\"locations\":[],\n\"strings\":[");
	for (i = 0; i < graph->names.starts.count; i++) {
		kgc__put(out, i ? ",\n" : "");
		kgc__put_string(out, kgc__string(&graph->names, i));
	}
	kgc__put(out, "]}\n");
	kgc__flush(out);
	err = out->error;
	free(out);
	return err;
}

static inline int kgc__call_own_heap(void *context, unsigned long request,
				     struct kgc_ioc_snapshot *arg)
{
	(void)context;
	return kgc__call(request, arg, sizeof(*arg));
}

/**
 * kgc_snapshot() - write the live objects and their references, for Chrome's DevTools
 * @fd: A blocking descriptor that is open for writing. The file is in V8's .heapsnapshot format.
 *
 * It runs a full cycle and takes the graph into malloc'd memory, about 40 bytes for an object
 * with one reference. It writes only when the cycle has gone on, so a slow @fd holds up nothing
 * but the calling thread. The file has types, sizes and references, and no object's contents.
 *
 * Return: 0 or a negative errno: that of write(), -ENOMEM, -EOVERFLOW past 2^30 objects and
 * references, or -ENOBUFS or -ETIMEDOUT if this thread fell behind and the cycle could not wait.
 */
static inline int kgc_snapshot(int fd)
{
	struct kgc__graph graph;
	int saved = errno;
	int err = fcntl(fd, F_GETFL) < 0 ? -errno : 0;

	memset(&graph, 0, sizeof(graph));
	err = err ? err : kgc__read_graph(&graph, kgc__call_own_heap, NULL);
	err = err ? err : kgc__write_graph(&graph, fd);
	kgc__graph_destroy(&graph);
	errno = saved;
	return err;
}

#endif /* KGC_SNAPSHOT_H */
