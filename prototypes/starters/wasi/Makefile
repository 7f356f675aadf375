# On Debian: apt install clang lld wasi-libc libclang-rt-dev-wasm32 make
CC = clang
CFLAGS = --target=wasm32-wasi -O2
# The default stack has only 64 KiB, and overflows into the program's data without a word.
LDFLAGS = -Wl,--stack-first,-z,stack-size=8388608

model.wasm: model.c
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lm
