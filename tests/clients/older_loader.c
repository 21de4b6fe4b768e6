/* Stands for a loader from before oneAPI 2026.2: it has the soname, and no urEventCreateExp.
 * Preloaded into any program, it asks ADAPTER for a table and prints what came of that. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void ask(void) {
  void *table[64] = {0};
  int (*get)(int, void *) = dlsym(dlopen(getenv("ADAPTER"), RTLD_NOW), "urGetEnqueueProcAddrTable");
  int status = get(12, table);
  dprintf(STDOUT_FILENO, "status %d, table %s\n", status, table[0] ? "written" : "untouched");
  _exit(0);
}
