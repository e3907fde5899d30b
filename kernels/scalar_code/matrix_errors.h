// The words of the errors that every kernel of a factorisation has to give alike.

#ifndef COTANGENT_KERNELS_SCALAR_CODE_MATRIX_ERRORS_H_
#define COTANGENT_KERNELS_SCALAR_CODE_MATRIX_ERRORS_H_

namespace cotangent {

// A number stands between the two parts.
struct MatrixError {
  const char* before;
  const char* after;
};

// With the order of the minor, from 1.
inline constexpr MatrixError kNotPositiveDefinite = {
    "the matrix is not positive definite: its leading minor of order ",
    " is not positive.\nAdd a small multiple of the identity, or use Lu."};

// With the position of the pivot, from 0.
inline constexpr MatrixError kSingularMatrix = {
    "the matrix is singular: pivot ",
    " is 0.\nAdd a small multiple of the identity, or use LeastSquares or PseudoInverse."};

}  // namespace cotangent

#endif  // COTANGENT_KERNELS_SCALAR_CODE_MATRIX_ERRORS_H_
