// For loops that are simple enough for the compiler to vectorise: lets it use wide registers where they exist.
#pragma once

#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define FRAMEPIPE_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define FRAMEPIPE_VECTORISED
#endif
