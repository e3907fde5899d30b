#include "cotangent/serialization/text/encoding.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "cotangent/core/message.h"

namespace cotangent {

Transcoder::Transcoder(const char* from, const char* to) : state_(iconv_open(to, from)) {
  if (reinterpret_cast<intptr_t>(state_) == -1) {
    Fail(ErrorCode::kUnsupported, "this system cannot convert text from ", from, " to ", to, ".");
  }
}

std::optional<std::string> Transcoder::operator()(std::string text) const {
  std::string converted(4 * text.size(), '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t unread = text.size();
  size_t room = converted.size();
  if (iconv(state_, &in, &unread, &out, &room) == static_cast<size_t>(-1)) return std::nullopt;
  converted.resize(converted.size() - room);
  return converted;
}

std::string ReadUtf8(ByteSource& source) {
  std::string text = source.ReadString(source.remaining(), "the text");
  if (HasWideByteOrderMark(text)) {
    std::optional<std::string> narrow = Transcoder("UTF-16", "UTF-8")(std::move(text));
    if (!narrow) {
      Fail(ErrorCode::kCorruptData, "it starts as UTF-16 does, but is not. Save it as UTF-8.");
    }
    text = *std::move(narrow);
  }
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  if (!absl::StrContains(text, '\r')) return text;
  // On Windows, Python's `csv` module ends lines in "\r\r\n" unless it is told otherwise.
  return absl::StrReplaceAll(text, {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace cotangent
