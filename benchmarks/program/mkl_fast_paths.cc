// A library that the benchmark preloads into each peer. PyTorch's MKL uses its fastest kernels only
// if this function says that the processor is Intel's. They run as well on AMD's, and a comparison
// without them would flatter Cotangent.

// NOLINTNEXTLINE(readability-identifier-naming): the name is MKL's.
extern "C" [[gnu::visibility("default")]] int mkl_serv_intel_cpu_true() { return 1; }
