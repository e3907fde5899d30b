// Comes before each source under ThreadSanitizer. Told of it by Abseil, protobuf's headers would
// give each message a member that the prebuilt libraries' messages lack. The standard library must
// still be told, so the compiler's own macro stays.

#ifndef COTANGENT_TOOLS_BAZEL_TSAN_PRELUDE_H_
#define COTANGENT_TOOLS_BAZEL_TSAN_PRELUDE_H_

#include <absl/base/config.h>

#undef ABSL_HAVE_THREAD_SANITIZER

#endif  // COTANGENT_TOOLS_BAZEL_TSAN_PRELUDE_H_
