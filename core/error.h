#ifndef COTANGENT_CORE_ERROR_H_
#define COTANGENT_CORE_ERROR_H_

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cotangent {

// What kind of thing went wrong. Later releases may add codes, and reword messages.
enum class ErrorCode : uint8_t {
  kInvalidArgument,    // A setting, name or value that makes no sense.
  kTypeMismatch,       // A data type that the operation does not take.
  kShapeMismatch,      // Ranks or sizes that do not fit together.
  kOutOfRange,         // An index, axis or label outside its bounds.
  kNotFound,           // No variable, op or file has that name.
  kAlreadyExists,      // A name that is taken.
  kNotDifferentiable,  // A gradient was asked for where there is none.
  kUnsupported,        // A valid request that this version cannot serve.
  kCorruptData,        // A file that is damaged or is not what it claims to be.
  kIo,                 // The operating system refused a read or a write.
  kOutOfMemory,
  kInternal,       // A fault in Cotangent itself.
  kNumerical,      // Values that admit no result, such as a singular matrix.
  kDevice,         // A GPU, its driver or one of its libraries is missing, or has failed.
  kLimitExceeded,  // Of the library's own limits, or of `RunLimits`.
  kCancelled,      // Through `RunLimits::stop`.
};

// The one exception type that the library throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

  // The same error, reading "context: message".
  Error In(std::string_view context) const { return {code_, std::string(context) + ": " + what()}; }

 private:
  ErrorCode code_;
};

}  // namespace cotangent

#endif  // COTANGENT_CORE_ERROR_H_
