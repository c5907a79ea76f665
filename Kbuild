# SPDX-License-Identifier: GPL-2.0
ccflags-y := -I$(src)/module -I$(src)/uapi

obj-m := kgc.o
kgc-y := $(addprefix module/dev/, fdinfo.o instance.o ioctl.o main.o mapping.o)
kgc-y += $(addprefix module/gc/, census.o conservative.o copy.o crew.o cycle.o director.o eden.o \
	finalize.o handshake.o heap.o idle.o journal.o mark.o pacer.o pile.o pins.o policy.o \
	relocate.o remembered.o roots.o scan.o select.o signal.o stacks.o stats.o thread.o \
	verify.o weak.o)
kgc-y += $(addprefix module/heap/, cards.o forwarding.o layout.o region.o space.o types.o)
kgc-y += $(addprefix module/os/, enter.o inode.o memory.o owner.o pressure.o quota.o runner.o \
	scan.o task.o trace.o)

kgc-$(KGC_KUNIT) += $(patsubst $(src)/%.c,%.o,$(wildcard $(src)/kunit/*.c))
