# SPDX-License-Identifier: GPL-2.0
#
# Print the lines of a guest's console that count as kernel warnings: a report
# of a bug at any time, and once the guest has booted, anything else logged at
# KERN_WARNING or worse that is not excused below. Lines start with "<priority>".

{
	sub(/\r$/, "")
	level = match($0, /^<[0-9]+>/) ? substr($0, 2, RLENGTH - 2) % 8 : 7
	sub(/^<[0-9]+>(\[[^]]*\])* ?/, "")
}

/^kgc-vm: booted/ { booted = 1 }
/^reboot: / { booted = 0 }

/^(WARNING:|BUG:|UBSAN:|Oops|Kernel panic|Out of memory: Kill)/ { print; next }

!booted || level > 4 { next }

# The rules around a report say nothing about it.
/^([-=]+(\[.*)?)?$/ { next }

# A kill inside a memory cgroup is that cgroup working. Its report has many lines.
/invoked oom-killer/ { oom_report = 1 }
/^(Memory cgroup out of memory|Out of memory and no killable)/ { oom_report = 0; next }
oom_report && !/^kgc: / { next }

# Loading any module of one's own
/taints kernel|tainting kernel|Disabling lock debugging due to kernel taint/ { next }

# Injected faults also strike kmemleak's own records. It then scans more, not less.
/^kmemleak: Cannot allocate a scan area/ { next }

# A slow or preempted virtual CPU
/^(hrtimer: interrupt took|clocksource: |perf: interrupt took|sched: .*(throttling|lagged))/ { next }

{ print }
