# SPDX-License-Identifier: GPL-2.0
#
# Part of selftests/Makefile: the programs that loops_test.sh runs. The name of each
# is its compiler and then its flags, with -hold for KGC_HOLD.

loops_flags := O2 O2-hold
ifeq ($(KGC_TEST_LONG),1)
loops_flags += O1 O3 Os O2-flto
endif

loops_cc_gcc = $(CC)
loops_cc_clang := clang $(CROSS_COMPILE:%-=--target=%) -fuse-ld=lld
loops_needs_clang := clang lld

# clang has no wrapper for musl.
loops_compilers := gcc $(if $(filter musl,$(LIBC)),,clang)
loops_builds := $(foreach compiler,$(loops_compilers),$(loops_flags:%=$(compiler)-%))

# For the rule below.
loops_words = $(subst -, ,$*)
loops_compiler = $(firstword $(loops_words))
loops_options = $(subst -hold,-DHELD,$(addprefix -,$(wordlist 2,9,$(loops_words))))

ifneq ($(filter loops_test,$(or $(TESTS),loops_test)),)
all: $(loops_builds:%=$(OUTPUT)/loops/%)
endif

$(OBJ)/loops/shapes.c: loops/generate
	$(call msg,GEN,,$@)
	$(Q)../tools/need python3
	$(Q)mkdir -p $(@D)
	$(Q)$< >$@

$(OUTPUT)/loops/%: $(OBJ)/loops/shapes.c loops/driver.c loops/step.S $(OBJ)/lib.a loops/loops.h \
		   loops/build.mk $(wildcard ../uapi/*.h ../uapi/*/*.h)
	$(call msg,CC,,$@)
	$(Q)../tools/need gcc $(loops_needs_$(loops_compiler))
	$(Q)mkdir -p $(@D)
	$(Q)$(loops_cc_$(loops_compiler)) $(loops_options) -Wall -Wno-unused-variable -pthread \
		-D_GNU_SOURCE -DBUILT_WITH='"$(loops_compiler) $(loops_options)"' -I../uapi -I. \
		$(USERCFLAGS) $(USERLDFLAGS) $(filter %.c %.S %.a,$^) -o $@
