# SPDX-License-Identifier: GPL-2.0
#
# Each SUBJECT/NAME_test.c becomes the program OUTPUT/NAME_test, linked with what it
# uses of lib/, so no two folders may share a NAME. The harness and lib.mk are the
# kernel's own. Special cases go in extra.mk, which can add to the TEST_* lists and
# give a program more prerequisites to link.

ifndef KERNEL_SOURCE
KERNEL_SOURCE := $(shell ../tools/kernel-source)
endif
OUTPUT ?= $(abspath ../build/selftests)
OBJ := $(OUTPUT)/.obj
kselftest := $(KERNEL_SOURCE)/tools/testing/selftests

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# The harness is not written for -Wextra: -isystem excuses its functions, and
# its macros declare parameters that most tests leave unused.
CFLAGS += -O2 -g -Wall -Wextra -Wno-unused-parameter -pthread
CFLAGS += -I../uapi -I. -isystem $(kselftest)
LDLIBS += -lm

test_sources := $(wildcard */*_test.c)
TEST_GEN_PROGS := $(basename $(notdir $(test_sources)))
TEST_PROGS := $(filter-out host/%,$(wildcard */*_test.sh))

define compile
$(call msg,CC,,$@)
$(Q)mkdir -p $(@D)
$(Q)$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c $< -o $@
endef

# LIBKGC is where libkgc has been built. With HOST=process every program is linked with it.
LIBKGC ?= $(abspath ../build)
libkgc := $(LIBKGC)/libkgc.$(if $(filter -static,$(USERLDFLAGS)),a,so)
libkgc_rpath := -Wl,-rpath,$(LIBKGC)

-include extra.mk

# TESTS narrows the build, so that one broken test does not hold up the others.
ifneq ($(TESTS),)
TEST_GEN_PROGS := $(filter $(TESTS),$(TEST_GEN_PROGS))
endif

# lib.mk's own rule would pass every header that a test depends on to the linker.
OVERRIDE_TARGETS := 1
include $(kselftest)/lib.mk

$(OBJ)/%.o: %.c Makefile
	$(compile)

$(OBJ)/lib.a: $(patsubst %.c,$(OBJ)/%.o,$(wildcard lib/*.c))
	$(Q)mkdir -p $(@D)
	$(Q)$(RM) $@
	$(Q)$(CROSS_COMPILE)ar rcs $@ $^

$(foreach test,$(basename $(test_sources)),$(eval $(OUTPUT)/$(notdir $(test)): $(OBJ)/$(test).o))

ifeq ($(HOST),process)
$(addprefix $(OUTPUT)/,$(basename $(notdir $(test_sources)))): $(OBJ)/process/no_device.o $(libkgc)
$(OUTPUT)/%_test: private LDLIBS += -Wl,--wrap=open $(libkgc_rpath)
endif

$(OUTPUT)/%_test: $(OBJ)/lib.a
	$(call msg,LD,,$@)
	$(Q)$(LINK.c) $(filter %.o,$^) $(filter-out $(libkgc),$(filter %.a %.so,$^)) \
		$(filter $(libkgc),$^) $(LDLIBS) -o $@

# An empty recipe here keeps make from telling us that it had nothing to do.
all:
	@:

-include $(wildcard $(OBJ)/*/*.d $(OBJ)/*/*/*.d)
