#ifndef COTANGENT_BENCHMARKS_PROGRAM_FMA_PEAK_H_
#define COTANGENT_BENCHMARKS_PROGRAM_FMA_PEAK_H_

namespace cotangent::benchmarks {

// The float32 rate, in GFLOP/s, of that many threads doing nothing but multiply-adds in registers.
// It is the best of several short trials.
double MeasureFmaPeak(int threads);

}  // namespace cotangent::benchmarks

#endif  // COTANGENT_BENCHMARKS_PROGRAM_FMA_PEAK_H_
