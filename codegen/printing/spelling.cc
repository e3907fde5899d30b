#include "cotangent/codegen/printing/spelling.h"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/convert.h"
#include "cotangent/serialization/text/encoding.h"

namespace cotangent::codegen {
namespace {

// The shortest digits that read back as the same number.
template <typename T>
void AppendFloat(std::string& text, T value) {
  if (std::isnan(value)) {
    text += "NAN";
  } else if (std::isinf(value)) {
    text += value < 0 ? "-INFINITY" : "INFINITY";
  } else {
    std::array<char, 32> buffer;
    const std::string_view digits(
        buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr);
    text += digits;
    if (digits.find_first_of(".e") == std::string_view::npos) text += ".0";
    if (sizeof(T) == sizeof(float)) text += 'f';
  }
}

void AppendNumber(std::string& text, ScalarBits bits, DataType dtype) {
  if (dtype == DataType::kFloat64) {
    AppendFloat(text, FloatOf(bits, dtype));
  } else if (IsFloat(dtype)) {
    AppendFloat(text, static_cast<float>(FloatOf(bits, DataType::kFloat32)));
  } else if (IsUnsigned(dtype) && SizeOf(dtype) >= 4) {
    absl::StrAppend(&text, bits, "u");
  } else if (static_cast<int64_t>(bits) == std::numeric_limits<int64_t>::min()) {
    text += "INT64_MIN";
  } else {
    absl::StrAppend(&text, static_cast<int64_t>(bits));
  }
}

// Each word stands between spaces.
constexpr std::string_view kKeywords =
    " alignas alignof and asm auto bool break case catch char class compl concept const constexpr "
    "continue decltype default delete do double else enum explicit export extern false float for "
    "friend goto if inline int linux long main mutable namespace new noexcept not nullptr offsetof "
    "operator or private protected public register requires restrict return short signed sizeof "
    "static struct switch template this throw true try typedef typeid typename typeof union unix "
    "unsigned using virtual void volatile while xor INFINITY NAN NULL "
    // Functions of the C library that compilers know without a header.
    "abort abs bcopy bzero calloc conj creal cimag exit ffs fork free index labs malloc memcmp "
    "memcpy memmove memset printf putchar puts realloc rindex scanf signgam strlen "
    // Likely names of a model that the usual headers of a program declare.
    "clock close div link open poll rand random read remove select signal sleep std system "
    "time wait write ";
// Each also comes with 'f' or 'l' after it.
constexpr std::string_view kMathFunctions =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp10 "
    "exp2 expm1 fabs fdim finite floor fma fmax fmin fmod fpclassify frexp gamma hypot ilogb "
    "isfinite isinf isnan isnormal j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb "
    "lrint lround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round scalb "
    "scalbln scalbn signbit significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn ";

// The characters that reverse the direction of text, of which compilers warn.
bool StartsWithDirectionMark(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xE2') return false;
  const auto last = static_cast<unsigned char>(text[2]);
  return (text[1] == '\x80' && last >= 0xAA && last <= 0xAE) ||
         (text[1] == '\x81' && last >= 0xA6 && last <= 0xA9);
}

}  // namespace

std::string StorageType(DataType dtype) {
  if (IsShortFloat(dtype)) return "uint16_t";
  if (dtype == DataType::kString) return "void";
  return ValueType(dtype);
}

std::string ValueType(DataType dtype) {
  if (IsFloat(dtype)) return dtype == DataType::kFloat64 ? "double" : "float";
  return dtype == DataType::kBool ? "bool" : Text(dtype, "_t");
}

std::string Number(ScalarBits bits, DataType dtype) {
  std::string text;
  AppendNumber(text, bits, dtype);
  if (dtype == DataType::kFloat64 && !std::isfinite(FloatOf(bits, dtype)))
    return "((double)" + text + ")";
  return text.starts_with('-') ? "(" + text + ")" : text;
}

void AppendElement(std::string& text, const void* element, DataType dtype) {
  const DataType stored = IsShortFloat(dtype) ? DataType::kUInt16 : dtype;
  AppendNumber(text, LoadScalar(element, stored), stored);
}

std::string Identifier(std::string_view text) {
  std::string identifier;
  for (const char c : text) {
    if (absl::ascii_isalnum(c)) {
      identifier += c;
    } else if (!identifier.ends_with('_')) {
      identifier += '_';
    }
  }
  return identifier;
}

bool IsReserved(std::string_view identifier) {
  const auto is_in = [](std::string_view words, std::string_view word) {
    return absl::StrContains(words, absl::StrCat(" ", word, " "));
  };
  const bool has_suffix = identifier.ends_with('f') || identifier.ends_with('l');
  return identifier.starts_with('_') || identifier.ends_with("_t") ||
         is_in(kKeywords, identifier) || is_in(kMathFunctions, identifier) ||
         (has_suffix && is_in(kMathFunctions, identifier.substr(0, identifier.size() - 1)));
}

// Two question marks may begin a trigraph, and a slash beside a star ends or begins a comment.
std::string StringLiteral(std::string_view text) {
  const bool is_utf8 = Transcoder("UTF-8", "UTF-16")(std::string(text)).has_value();
  std::string literal = "\"";
  size_t escaped_until = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const char before = literal.back();
    if (StartsWithDirectionMark(text.substr(i))) escaped_until = i + 3;
    if (c == '"' || c == '\\' || (c == '?' && before == '?')) {
      literal += {'\\', c};
    } else if (c == '\n') {
      literal += "\\n";
    } else if (absl::ascii_iscntrl(c) || (!absl::ascii_isascii(c) && !is_utf8) ||
               i < escaped_until || (c == '/' && before == '*') || (c == '*' && before == '/')) {
      absl::StrAppendFormat(&literal, "\\%03o", static_cast<unsigned char>(c));
    } else {
      literal += c;
    }
  }
  return literal + '"';
}

}  // namespace cotangent::codegen
