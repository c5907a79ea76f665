# SPDX-License-Identifier: GPL-2.0
ccflags-y := -I$(src)/module -I$(src)/uapi

obj-m := kgc.o
# The layers, from the top. tools/check-layers reads their order here.
layers := dev control relocate mark alloc mutator base heap os
kgc-y := $(patsubst $(src)/%.c,%.o,$(foreach layer,$(layers),$(wildcard $(src)/module/$(layer)/*.c)))

kgc-$(KGC_KUNIT) += $(patsubst $(src)/%.c,%.o,$(wildcard $(src)/kunit/*.c))
