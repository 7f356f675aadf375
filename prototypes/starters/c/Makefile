# Needs clang and lld. To choose a version: make CC=clang-14

# make has a CC of its own, so `?=` would never apply.
ifeq ($(origin CC),default)
CC = clang
endif
CFLAGS ?= -O2 -Wall -Wextra
WASM_FLAGS = --target=wasm32 -nostdlib -mbulk-memory -msimd128 \
	-Wl,--no-entry,--strip-all,--stack-first,-z,stack-size=1048576

# For math.h and malloc, where Debian's wasi-libc puts them: make LIBC=1
ifdef LIBC
WASM_FLAGS += -isystem /usr/include/wasm32-wasi /usr/lib/wasm32-wasi/libc.a
endif

prototype.wasm: prototype.c taskgrove.h
	$(CC) $(CFLAGS) $(WASM_FLAGS) -o $@ prototype.c
