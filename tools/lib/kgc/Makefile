# SPDX-License-Identifier: GPL-2.0
#
# Builds the collector for user space, in OUTPUT: libkgc-native.so, to preload,
# and libkgc-native.a, which has native.h and intercepts nothing.
#
#   SANITIZE	 empty, address (with UBSan) or thread
#   CORE_CFLAGS	 more flags for the module's own files, such as a fuzzer's coverage

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:

top := ../../..
OUTPUT ?= $(realpath $(top))/build/native/$(or $(SANITIZE),plain)

ifeq ($(origin CC),default)
CC := gcc
endif
ifneq ($(V),1)
Q := @
endif

core := $(filter-out $(top)/module/dev/% $(top)/module/os/%,$(wildcard $(top)/module/*/*.c))
core += $(top)/module/dev/ioctl.c
core_objects := $(core:$(top)/module/%.c=$(OUTPUT)/core/%.o)
own_objects := $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard shim/*.c os/*.c dev/*.c))
preload_objects := $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard preload/*.c))
test_objects := $(OUTPUT)/test/archive.o
native_objects := $(own_objects) $(preload_objects) $(test_objects)

# shim/kernel.h has everything, so the kernel headers that the module names are
# empty files. The exceptions are those that the C library or the ABI needs.
named_headers := $(shell sed -n 's/^.include <\(.*\)>.*/\1/p' $(core) \
			   $(wildcard $(top)/module/*.h $(top)/module/*/*.h))
real_headers := $(addprefix linux/,errno.h ioctl.h kgc.h kgc_shared.h limits.h stddef.h types.h)
empty_headers := $(addprefix $(OUTPUT)/include/,$(filter-out $(real_headers),$(sort $(named_headers))))

flags := -std=gnu11 -O2 -g -Wall -Wno-maybe-uninitialized -Wno-pointer-sign \
	 -Werror=implicit-function-declaration \
	 -fno-strict-aliasing -fno-strict-overflow -fno-delete-null-pointer-checks \
	 -fPIC -fvisibility=hidden -ftls-model=initial-exec -pthread \
	 -include shim/kernel.h -iquote . -iquote $(top)/module -I$(top)/uapi -I$(OUTPUT)/include

sanitize_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
sanitize_thread := -fsanitize=thread
sanitize := $(sanitize_$(SANITIZE))
flags += $(if $(filter address,$(SANITIZE)),-DKGC_ASAN) $(if $(filter thread,$(SANITIZE)),-DKGC_TSAN)

# Kernel code has no vector registers.
$(core_objects): flags += -mgeneral-regs-only $(CORE_CFLAGS)
$(native_objects): flags += -D_GNU_SOURCE -fexceptions

# These switch stacks, or run in signal handlers at any point in a sanitizer.
$(preload_objects) $(addprefix $(OUTPUT)/os/,arch.o task.o thread.o): sanitize :=

.PHONY: all
all: $(OUTPUT)/libkgc-native.so $(OUTPUT)/libkgc-native.a
	@:

# Renamed into place, since a running program may have the old one mapped.
$(OUTPUT)/libkgc-native.so: $(core_objects) $(own_objects) $(preload_objects)
	$(Q)$(CC) -shared -pthread $(sanitize_$(SANITIZE)) -Wl,-z,now,-z,defs $^ -o $@.new
	$(Q)mv $@.new $@

$(OUTPUT)/libkgc-native.a: $(core_objects) $(own_objects)
	$(Q)$(RM) $@
	$(Q)$(AR) rcs $@ $^

$(OUTPUT)/archive-test: $(test_objects) $(OUTPUT)/libkgc-native.a
	$(Q)$(CC) -pthread $(sanitize_$(SANITIZE)) $^ -o $@

define compile
$(Q)mkdir -p $(@D)
$(Q)$(CC) $(flags) $(sanitize) -MMD -MP -c $< -o $@
endef

$(core_objects): $(OUTPUT)/core/%.o: $(top)/module/%.c Makefile | $(empty_headers)
	$(compile)

$(native_objects): $(OUTPUT)/%.o: %.c Makefile | $(empty_headers)
	$(compile)

$(empty_headers):
	$(Q)mkdir -p $(@D)
	$(Q)touch $@

-include $(core_objects:.o=.d) $(native_objects:.o=.d)
