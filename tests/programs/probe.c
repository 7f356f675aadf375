// Tries what its first argument names. It is built both for this machine and for WASI.

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void copy(FILE *from, FILE *to) {
  for (int byte; (byte = getc(from)) != EOF;) putc(byte, to);
}

static void say(const char *what, int failed) {
  const int numbers[] = {ENOENT, EEXIST, ENOTDIR, EISDIR, ENOTEMPTY};
  int place = 0;
  while (place < 5 && numbers[place] != errno) place++;
  printf("%s: %d\n", what, failed ? place : -1);
}

// Needs the file `in/seed`.
static void use_files(long n) {
  FILE *seed = fopen("in/seed", "r"), *out = fopen("out", "w+");
  copy(seed, out);
  fseek(out, n, SEEK_END);
  fprintf(out, "after a hole of %ld", n);
  fseek(out, 1, SEEK_SET);
  fputc('#', out);
  fclose(out);
  out = fopen("in/seed", "a");
  fprintf(out, "%ld\n", n);
  fclose(out);

  say("mkdir", mkdir("a", 0777) || mkdir("a/b", 0777) || mkdir("empty", 0777));
  say("mkdir again", mkdir("a", 0777));
  say("below a file", mkdir("out/x", 0777));
  say("absent", !fopen("a/c/d", "w"));
  say("write a folder", !fopen("a", "w"));
  char name[32];
  for (int number = 0; number < 300; number++) {
    sprintf(name, "a/b/file-%d", number);
    int file = open(name, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (write(file, name, 8) != 8 || ftruncate(file, number % 12)) abort();
    close(file);
  }
  say("remove a full folder", rmdir("a/b"));
  say("rename", rename("a/b", "a/../moved") || rename("moved/file-7", "moved/file-8"));
  DIR *folder = opendir("moved");
  int count = 0;
  for (struct dirent *entry; (entry = readdir(folder)); count++) {
    sprintf(name, "moved/%.20s", entry->d_name);
    if (strlen(entry->d_name) == 8) unlink(name);
  }
  struct stat status;
  stat("out", &status);
  printf("%d entries, %ld bytes\n", count, (long)status.st_size);

  out = fopen("noise", "w");
  for (unsigned state = n, left = 200000; left--;) fputc((state = state * 1664525 + 1013904223) >> 24, out);
  fclose(out);
}

static void draw(void) {
  unsigned long long bytes;
  if (getentropy(&bytes, sizeof bytes)) abort();
  srand(time(0));
  time_t start = time(0);
  sleep(3600);
  printf("%llx %d %a %ld\n", bytes, rand(), sin(start), (long)(time(0) - start));
}

static int recurse(volatile int depth) {
  volatile char frame[4096] = {1};
  return depth < 0 ? 0 : recurse(depth + 1) + frame[depth % 4096];
}

int main(int argc, char **argv) {
  const char *what = argv[1], *word = argc > 2 ? argv[2] : "";
  if (!strcmp(what, "files")) use_files(atol(word));
  if (!strcmp(what, "draw")) draw();
  if (!strcmp(what, "crash")) abort();
  if (!strcmp(what, "recurse")) return recurse(0);
  if (!strcmp(what, "spin")) for (volatile int turn = 0;; turn = !turn) continue;
  if (!strcmp(what, "grow")) for (;;) *(volatile char *)(malloc(1 << 20) ?: (abort(), NULL)) = 1;
  if (!strcmp(what, "fill")) {
    static char block[1 << 20];
    for (FILE *file = fopen("large", "w");;) fwrite(block, 1, sizeof block, file);
  }
  if (!strcmp(what, "read")) {
    for (int place = 2; place < argc; place++) {
      FILE *file = fopen(argv[place], "r");
      if (!file) return perror(argv[place]), 1;
      copy(file, stdout);
    }
  }
  if (!strcmp(what, "write")) {
    FILE *file = fopen(word, "w");
    if (!file) return perror(word), 1;
    fprintf(file, "%s\n", argv[3]);
  }
  if (!strcmp(what, "echo")) {
    copy(stdin, stdout);
    for (int place = 2; place < argc; place++) printf("[%s]", argv[place]);
    fprintf(stderr, "SIZE is %s\n", getenv("SIZE") ?: "unset");
    return atoi(word);
  }
}
