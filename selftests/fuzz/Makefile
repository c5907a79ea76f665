# SPDX-License-Identifier: GPL-2.0
#
# Builds the fuzzers in OUTPUT, over a native build that has clang's coverage hooks.

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:

OUTPUT ?= $(abspath ../../build/fuzz)
archive := $(OUTPUT)/native/libkgc-native.a

flags := -std=gnu11 -O1 -g -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers \
	 -D_GNU_SOURCE -pthread -fsanitize=address,undefined -fno-sanitize-recover=all \
	 -I../../uapi -iquote .. -iquote ../../tools/lib/kgc -iquote ../../module
# Tracing each comparison would take most of the time of a cycle. The depth of the stack says
# nothing, since ioctls switch to another.
hooks := -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth
script := $(patsubst ../%.c,$(OUTPUT)/%.o,$(wildcard ../lib/script*.c))
device := $(OUTPUT)/fuzz/device.o $(OUTPUT)/fuzz/views.o $(archive)

.PHONY: all force
all: $(OUTPUT)/heap $(OUTPUT)/types $(OUTPUT)/options

$(OUTPUT)/heap: $(script) $(device) | $(OUTPUT)/known_ioctls
$(OUTPUT)/types: $(device)
$(OUTPUT)/heap: private LDFLAGS += -Wl,--wrap=kgc_owner_headroom

$(OUTPUT)/heap $(OUTPUT)/types $(OUTPUT)/options: $(OUTPUT)/%: $(OUTPUT)/fuzz/%.o
	clang $(flags) -fsanitize=fuzzer $^ $(LDFLAGS) -o $@

# Red zones would fill a script's stack with stale words, which every cycle pairs up.
$(script): flags += -mllvm -asan-stack=0

# Progress counts only in the code under test, and the parser is inline.
$(OUTPUT)/fuzz/options.o: flags += -fsanitize=fuzzer-no-link

$(OUTPUT)/%.o: ../%.c Makefile
	mkdir -p $(@D)
	clang $(flags) -MMD -MP -c $< -o $@

$(OUTPUT)/known_ioctls: ../lib/script_calls.c $(wildcard ../../uapi/linux/*.h) Makefile
	for name in $$(sed -n 's/^#define KGC_IOC_\(\w*\)\s*_IO.*/\1/p' ../../uapi/linux/*.h); do \
		grep -q "^\sIOCTL($$name," $< || { echo "$< lacks KGC_IOC_$$name" >&2; exit 1; }; \
	done
	mkdir -p $(@D)
	touch $@

$(archive): force
	$(MAKE) -C ../../tools/lib/kgc CC="clang -Wno-unknown-warning-option" SANITIZE=address \
		CORE_CFLAGS="$(hooks)" OUTPUT=$(@D) $@

-include $(wildcard $(OUTPUT)/*/*.d)
