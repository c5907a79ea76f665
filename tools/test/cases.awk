# SPDX-License-Identifier: GPL-2.0
#
# Turn TAP or KTAP, nested by four spaces, into a "pass", "fail" or "skip" line
# for each test case. A result that sums up a subtest is not a case. It counts as
# one failure only if the subtest broke its plan or failed with no case to blame.
#
# Variables: name, of the whole run; status, the exit status of what printed it.

function emit(verdict, depth, text,	d, path)
{
	for (d = 0; d <= depth; d++) {
		if (d in title)
			path = path title[d] ": "
		if (verdict == "fail")
			blamed[d] = 1
	}
	print verdict, path text
}

function forget(depth,	d)
{
	for (d = depth; d <= deepest; d++) {
		delete title[d]
		delete plan[d]
		delete seen[d]
		delete blamed[d]
		delete ktap[d]
	}
}

function started(depth)
{
	return depth in title || depth in plan || depth in seen
}

# Judge the subtest at this depth, given the verdict of the line that ends it.
function finish(depth, verdict, reason,	ran)
{
	ran = seen[depth] + 0
	if (depth in plan && plan[depth] != ran && (ran || verdict != "skip"))
		emit("fail", depth, "ran " ran " of " plan[depth] " planned" reason)
	else if (verdict == "fail" && !blamed[depth])
		emit("fail", depth, "failed" reason)
	else if (!ran && (verdict == "skip" || depth in plan))
		emit("skip", depth, "everything")
	# KUnit gives a parameterized case no plan.
	else if (!(depth in plan) && !(depth > 1 && ktap[depth]))
		emit("fail", depth, "no plan" reason)
	forget(depth)
}

BEGIN { title[0] = name }

{
	match($0, /^ */)
	if (RLENGTH % 4)
		next
	depth = RLENGTH / 4
	$0 = substr($0, RLENGTH + 1)
	if (depth > deepest)
		deepest = depth
}

/^KTAP version/		{ ktap[depth] = 1 }
/^# Subtest: / && depth	{ title[depth] = substr($0, 12) }
/^1\.\.[0-9]+/		{ plan[depth] = substr($1, 4) + 0 }

/^(not )?ok( |$)/ {
	verdict = /^not/ ? "fail" : toupper($0) ~ /# SKIP/ ? "skip" : "pass"
	seen[depth]++
	sub(/^(not )?ok *[0-9]* *(- )?/, "")
	if (started(depth + 1))
		finish(depth + 1, verdict, match($0, /# .*/) ? ", " substr($0, RSTART + 2) : "")
	else
		emit(verdict, depth, $0)
}

END {
	# From 124 up, the status is kgc-vm's verdict on the kernel: a failure of its own.
	if (status >= 124)
		blamed[0] = 0
	finish(0, status ? "fail" : "pass", status ? ", exit status " status : "")
}
