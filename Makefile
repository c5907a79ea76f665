# SPDX-License-Identifier: GPL-2.0
#
# The entry points; the module's own rules are in Kbuild. Everything is built
# under build/. A comment after "##" on a rule is that target's line in "make help".

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := module
.DELETE_ON_ERROR:

BUILD := build
KDIR ?= $(wildcard /lib/modules/$(shell uname -r)/build)
KERNEL := 6.12
ALL_KERNELS := 6.1 6.12 latest musl arm64 process process-musl process-arm64

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif

# $(call msg,STEP) names a step in the kernel's manner; V=1 shows the commands.
ifneq ($(V),1)
Q := @
msg = @printf '  %-8s %s\n' $(1) $@
endif

.PHONY: module run selftests process-selftests test test-all test-long lint clean help toolchain

module: ## build/kgc.ko, for KDIR=, else the running kernel, else Debian's 6.12
	$(Q)mkdir -p $(BUILD)
	$(Q)tools/build-module --copy $(BUILD)/kgc.ko $(if $(KDIR),--kdir $(KDIR),6.12) >/dev/null
	@echo "Built $(BUILD)/kgc.ko against $(or $(KDIR),the headers of Debian Linux 6.12)"

run: $(BUILD)/samples/compact ## compact a heap under running threads, in a guest (KERNEL=)
	$(Q)tools/kgc-vm --kernel $(KERNEL) -- $<

# The lock lets several test runs start at once from one checkout.
selftests: lib ## the test programs, in build/selftests/
	$(Q)mkdir -p $(BUILD)/selftests
	$(Q)source=$$(tools/kernel-source) && flock $(BUILD)/selftests.lock \
		$(MAKE) -C selftests KERNEL_SOURCE="$$source" LIBKGC=$(abspath $(BUILD)) \
		OUTPUT=$(abspath $(BUILD))/selftests

# The same objects, linked with libkgc.
process-selftests: lib
	$(Q)mkdir -p $(BUILD)/selftests/process
	$(Q)source=$$(tools/kernel-source) && flock $(BUILD)/selftests.lock \
		$(MAKE) -C selftests KERNEL_SOURCE="$$source" LIBKGC=$(abspath $(BUILD)) HOST=process \
		OUTPUT=$(abspath $(BUILD))/selftests/process OBJ=$(abspath $(BUILD))/selftests/.obj

test: ## KUnit, the selftests on three kernels, musl and libkgc, the host's tests (KERNELS=, TESTS=)
	$(Q)tools/run-tests $(KERNELS:%=--kernel %) $(CPUS:%=--cpus %) $(TESTS)

test-all: ## the selftests on 6.1, 6.12, latest, musl, arm64 and each libkgc; test-long
	$(Q)tools/run-tests $(addprefix --kernel ,$(or $(KERNELS),$(ALL_KERNELS))) \
		$(addprefix --cpus ,$(or $(CPUS),1 4)) $(TESTS)
	$(if $(KERNELS)$(CPUS)$(TESTS),,$(Q)$(MAKE) test-long)

test-long: ## the long cases: limits, deaths, hostile heaps and faults (KERNELS=, TESTS=)
	$(Q)KERNELS="$(KERNELS)" tools/test/run-long $(TESTS)

lint: ## checkpatch, shellcheck, flake8, mypy, sparse, W=1, layers, Debian-only symbols
	$(Q)tools/lint

clean: ## remove build/; the cached kernels stay
	$(Q)rm -rf build

help: ## this list
	@sed -n 's/^\([a-z][a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | \
		awk -F '\t' '{ printf "  %-12s %s\n", $$1, $$2 }'

# An order-only prerequisite for whatever compiles user-space C.
toolchain:
	$(Q)tools/need gcc libc6-dev

include samples/samples.mk
include samples/cxx.mk
-include tools/lib/kgc/native.mk
-include tools/snapshot/snapshot.mk
-include tools/bench/bench.mk
-include selftests/models/models.mk
-include selftests/fuzz/fuzz.mk
-include selftests/loops/loops.mk
-include packaging/packaging.mk
-include Documentation/docs.mk
