// SPDX-License-Identifier: GPL-2.0
// usage: node check.js FILE. Reads program.c's snapshot with memlab, which finds the dominators.
'use strict';
const assert = require('node:assert/strict');
const { getFullHeapFromFile } = require('@memlab/heap-analysis');

getFullHeapFromFile(process.argv[2]).then((heap) => {
  const nodes = [];
  heap.nodes.forEach((node) => { nodes.push(node); });
  const named = (name) => nodes.filter((node) => node.name === name);
  const edges = (node) => node.references.map((e) => [e.type, e.name_or_index, e.toNode.name]);

  assert.equal(new Set(nodes.map((node) => node.id)).size, nodes.length);
  assert.equal(named('struct cell').length, 1000);

  const root = nodes.find((node) => node.name.startsWith('KGC_ROOT at 0x'));
  const head = root.references[0].toNode;
  assert.equal(root.type, 'synthetic');
  assert.deepEqual(edges(head),
    [['property', 'rest', 'struct cell'], ['property', 'text', 'struct text']]);
  assert.equal(head.self_size, 24);
  // The weak edge into the middle of the list takes nothing from this.
  assert.equal(head.retainedSize, 1000 * (24 + 48));
  assert.equal(head.dominatorNode.id, root.id);

  const [watcher] = named('struct watcher');
  assert.deepEqual(edges(watcher),
    [['weak', 'watched', 'struct cell'], ['element', 2, '<b>"]},\\?']]);
  assert.equal(watcher.dominatorNode.name, 'pins');
}).catch((error) => {
  console.error(error);
  process.exit(1);
});
