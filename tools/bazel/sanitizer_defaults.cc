// What ASan must know about the prebuilt libraries. It is linked in and not set in the environment,
// so that it also holds for a program that a test starts, or that the build runs.

// NOLINTBEGIN(readability-identifier-naming): the sanitizers look for these names.

extern "C" const char* __asan_default_options() {
  // Protobuf grows repeated fields without updating the marks that its headers set here. A failed
  // allocation must throw, as it does without a sanitizer.
  return "detect_container_overflow=0:allocator_may_return_null=1";
}

extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }

extern "C" const char* __lsan_default_suppressions() {
  // Only the OpenMP runtime's own allocator: a leak inside a parallel loop is still reported.
  return "leak:___kmp_allocate\n";
}

// NOLINTEND(readability-identifier-naming)
