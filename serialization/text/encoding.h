// From bytes to text. Internal.

#ifndef COTANGENT_SERIALIZATION_TEXT_ENCODING_H_
#define COTANGENT_SERIALIZATION_TEXT_ENCODING_H_

#include <iconv.h>

#include <optional>
#include <string>
#include <string_view>

#include "cotangent/serialization/files/byte_source.h"

namespace cotangent {

// The encodings go by the names that `iconv` gives them.
class Transcoder {
 public:
  Transcoder(const char* from, const char* to);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder() { iconv_close(state_); }

  // Nothing if the text is not valid in its encoding.
  std::optional<std::string> operator()(std::string text) const;

 private:
  iconv_t state_;
};

// Whether the bytes start with the mark of UTF-16, of either byte order.
inline bool HasWideByteOrderMark(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

// All of `source`, with no byte order mark, and with "\n" for every line end. UTF-16 is converted.
// Other bytes are left as they are, so that any encoding which extends ASCII will do for a heading.
std::string ReadUtf8(ByteSource& source);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_TEXT_ENCODING_H_
