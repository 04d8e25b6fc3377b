// The `framepipe` that pip puts on the PATH. It starts the command in the package's own folder, whose path holds a
// Python version that the wheel does not know. A Python script could do that too, but takes several times as long.

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define RECORD "framepipe-" FRAMEPIPE_VERSION ".dist-info"

static void cut_last_name(char* path) {
  char* slash = strrchr(path, '/');
  if (slash != NULL) *slash = '\0';
}

static void escape_wildcards(const char* text, char* pattern) {
  for (; *text != '\0'; ++text) {
    if (strchr("*?[\\", *text) != NULL) *pattern++ = '\\';
    *pattern++ = *text;
  }
  *pattern = '\0';
}

int main(int argc, char** argv) {
  (void)argc;
  char prefix[PATH_MAX] = "";
  if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0) {
    perror("framepipe: cannot read /proc/self/exe");
    return 1;
  }
  cut_last_name(prefix);
  cut_last_name(prefix);

  // The second is the layout of `pip install --target`.
  const char* const places[] = {"/lib*/python3*/*-packages/" RECORD, "/" RECORD};
  for (size_t i = 0; i < sizeof places / sizeof *places; ++i) {
    char path[2 * PATH_MAX + 100];
    escape_wildcards(prefix, path);
    strcat(path, places[i]);
    glob_t found;
    if (glob(path, 0, NULL, &found) != 0) continue;
    cut_last_name(found.gl_pathv[0]);
    snprintf(path, sizeof path, "%s/framepipe/bin/framepipe", found.gl_pathv[0]);
    execv(path, argv);
    fprintf(stderr, "framepipe: cannot start %s: %s; install the package again\n", path, strerror(errno));
    return 1;
  }
  fprintf(stderr, "framepipe: its Python package is not under %s/; link to this command instead of copying it\n",
          prefix);
  return 1;
}
