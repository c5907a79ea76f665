# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Builds the collector for user space, in OUTPUT. "make lib" there gives the product:
#
#   libkgc.so.0		 with its link libkgc.so, in PRODUCTS
#   libkgc.a		 likewise; one object, which wraps nothing
#
# The default is the two instruments:
#
#   libkgc-native.so	 to preload under a program that knows only /dev/kgc
#   libkgc-native.a	 has native.h, and intercepts nothing
#
#   SANITIZE	 empty, address (with UBSan) or thread
#   CORE_CFLAGS	 more flags for the module's own files, such as a fuzzer's coverage
#   PAGE_SHIFT	 log2 of the page size of the kernels that will run it

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:

top := ../../..
OUTPUT ?= $(realpath $(top))/build/native/$(or $(SANITIZE),plain)
PRODUCTS ?= $(OUTPUT)

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
arch := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
has_glibc := $(shell echo | $(CC) -include gnu/libc-version.h -E - >/dev/null 2>&1 && echo y)
PAGE_SHIFT ?= $(if $(CROSS_COMPILE),12,$(shell getconf PAGESIZE | awk '{ print log($$1) / log(2) }'))

ifneq ($(V),1)
Q := @
endif

core := $(filter-out $(top)/module/dev/% $(top)/module/os/%,$(wildcard $(top)/module/*/*.c))
core += $(top)/module/dev/ioctl.c
core_objects := $(core:$(top)/module/%.c=$(OUTPUT)/core/%.o)
own_objects := $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard shim/*.c os/*.c dev/*.c) arch/$(arch).c)
# musl cancels a thread without unwinding it, which would leave it resting in a wrapper.
wrap_objects := $(if $(has_glibc),$(OUTPUT)/wrap/signal.o $(OUTPUT)/wrap/sleep.o)
preload_objects := $(wrap_objects) $(OUTPUT)/wrap/file.o
test_objects := $(OUTPUT)/test/archive.o
native_objects := $(own_objects) $(preload_objects) $(test_objects) $(OUTPUT)/api/host.o
library_objects := $(core_objects) $(own_objects) $(OUTPUT)/api/host.o $(OUTPUT)/api/exports.o

# shim/kernel.h has everything, so the kernel headers that the module names are
# empty files. The exceptions are those that the C library or the ABI needs.
named_headers := $(shell sed -n 's/^.include <\(.*\)>.*/\1/p' $(core) \
			   $(wildcard $(top)/module/*.h $(top)/module/*/*.h))
real_headers := $(addprefix linux/,errno.h ioctl.h kgc.h kgc_shared.h limits.h stddef.h types.h)
empty_headers := $(addprefix $(OUTPUT)/include/,$(filter-out $(real_headers),$(sort $(named_headers))))

flags := -std=gnu11 -O2 -g -Wall -Wno-maybe-uninitialized -Wno-pointer-sign \
	 -Werror=implicit-function-declaration \
	 -fno-strict-aliasing -fno-strict-overflow -fno-delete-null-pointer-checks \
	 -fPIC -fvisibility=hidden -pthread -DPAGE_SHIFT=$(PAGE_SHIFT) $(CPPFLAGS) $(CFLAGS) \
	 -include shim/kernel.h -iquote . -iquote $(top)/module -I$(top)/uapi -I$(OUTPUT)/include

sanitize_address := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
sanitize_thread := -fsanitize=thread
sanitize := $(sanitize_$(SANITIZE))
flags += $(if $(filter address,$(SANITIZE)),-DKGC_ASAN) $(if $(filter thread,$(SANITIZE)),-DKGC_TSAN)

# Kernel code has no vector registers.
$(core_objects): flags += -mgeneral-regs-only $(CORE_CFLAGS)
$(native_objects): flags += -D_GNU_SOURCE $(if $(has_glibc),-fexceptions)

# These switch stacks, or run in signal handlers at any point in a sanitizer.
$(preload_objects) $(addprefix $(OUTPUT)/,arch/$(arch).o os/task.o os/thread.o): sanitize :=

.PHONY: all
all: $(OUTPUT)/libkgc-native.so $(OUTPUT)/libkgc-native.a
	@:

.PHONY: lib
lib: $(PRODUCTS)/libkgc.so $(PRODUCTS)/libkgc.a
	@:

# Its threads and its signal handler outlive any dlclose().
$(PRODUCTS)/libkgc.so.0: $(library_objects) $(wrap_objects) libkgc.map
	$(Q)$(CC) -shared -pthread $(LDFLAGS) -Wl,-soname,$(@F),--version-script=libkgc.map \
		-Wl,-z,now,-z,defs,-z,nodelete $(filter %.o,$^) -o $@.new
	$(Q)mv $@.new $@

$(PRODUCTS)/libkgc.so: $(PRODUCTS)/libkgc.so.0
	$(Q)ln -sf $(<F) $@

# As one object it can keep names such as kmalloc and sort to itself.
$(PRODUCTS)/libkgc.a: $(library_objects)
	$(Q)$(CC) -r -nostdlib -Wl,--force-group-allocation $^ -o $(OUTPUT)/libkgc.o
	$(Q)$(CROSS_COMPILE)objcopy --localize-hidden $(OUTPUT)/libkgc.o
	$(Q)$(RM) $@
	$(Q)$(CROSS_COMPILE)ar rcs $@ $(OUTPUT)/libkgc.o

# This is a program of <kgc.h> like any other, and sees none of the shims.
$(OUTPUT)/api/exports.o: api/exports.c Makefile
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -O2 -g -Wall -Wextra -Wno-missing-attributes -fPIC -fvisibility=hidden -pthread \
		$(CPPFLAGS) $(CFLAGS) -I$(top)/uapi $(if $(has_glibc),-DKGC_STATIC_TLS) \
		-MMD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $@.aliases
	$(Q)$(CROSS_COMPILE)objcopy \
		$$(sed -n 's/^EXPORT(\(.*\));/--redefine-sym export_\1=\1/p' $<) $@.aliases $@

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

-include $(core_objects:.o=.d) $(native_objects:.o=.d) $(OUTPUT)/api/exports.d
