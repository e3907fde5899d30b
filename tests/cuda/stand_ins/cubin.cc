#include "cotangent/tests/cuda/stand_ins/cubin.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "cotangent/tests/cuda/stand_ins/calls.h"

namespace cotangent::stand_in {
namespace {

// An image is this, the body's size and checksum, and the body. Each text follows its length.
constexpr std::string_view kMagic = "Stand-in cubin 1";

const Bytef* Bytes(std::string_view text) { return reinterpret_cast<const Bytef*>(text.data()); }

uint32_t Checksum(std::string_view text) { return crc32(0, Bytes(text), text.size()); }

void PutNumber(std::string& out, uint32_t number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

void PutText(std::string& out, std::string_view text) {
  PutNumber(out, text.size());
  out += text;
}

uint32_t TakeNumber(const char*& in) {
  uint32_t number;
  std::memcpy(&number, in, sizeof(number));
  in += sizeof(number);
  return number;
}

std::string TakeText(const char*& in) {
  const uint32_t size = TakeNumber(in);
  return {std::exchange(in, in + size), size};
}

// Removes `word` and the blanks before it, if the line starts so.
bool Consume(std::string_view& line, std::string_view word) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (!line.starts_with(word)) return false;
  line.remove_prefix(word.size());
  return true;
}

}  // namespace

std::string Encode(const Cubin& cubin) {
  std::string body;
  PutText(body, cubin.architecture);
  PutText(body, cubin.source);
  PutNumber(body, cubin.name_expressions.size());
  for (const std::string& expression : cubin.name_expressions) PutText(body, expression);
  PutNumber(body, cubin.headers.size());
  for (const auto& [name, text] : cubin.headers) {
    PutText(body, name);
    PutText(body, text);
  }
  std::string image(kMagic);
  PutNumber(image, body.size());
  PutNumber(image, Checksum(body));
  return image + body;
}

Cubin Decode(const void* image) {
  const char* in = static_cast<const char*>(image);
  for (const char expected : kMagic) {
    Require(*in++ == expected, CUDA_ERROR_INVALID_IMAGE, "the stand-in NVRTC did not make this");
  }
  const uint32_t size = TakeNumber(in);
  const uint32_t checksum = TakeNumber(in);
  Require(size < (1 << 24) && Checksum({in, size}) == checksum, CUDA_ERROR_INVALID_IMAGE,
          "the image is damaged");
  Cubin cubin{.architecture = TakeText(in), .source = TakeText(in)};
  cubin.name_expressions.resize(TakeNumber(in));
  for (std::string& expression : cubin.name_expressions) expression = TakeText(in);
  for (uint32_t count = TakeNumber(in); count > 0; --count) {
    const std::string name = TakeText(in);
    cubin.headers[name] = TakeText(in);
  }
  return cubin;
}

std::string Compress(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size, Bytes(text), text.size());
  std::string out;
  PutNumber(out, text.size());
  return out.append(packed, 0, size);
}

std::string Decompress(std::string_view bytes) {
  const char* in = bytes.data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
  uLongf size = TakeNumber(in);
  bytes.remove_prefix(sizeof(uint32_t));
  std::string text(size, '\0');
  uncompress(reinterpret_cast<Bytef*>(text.data()), &size, Bytes(bytes), bytes.size());
  return text;
}

std::string LoweredName(std::string_view name_expression) {
  return Concat("_ZStandIn", Checksum(name_expression));
}

SplitSource SplitIncludes(std::string_view source) {
  SplitSource split;
  while (!source.empty()) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    std::string_view tail = line;
    if (Consume(tail, "#") && Consume(tail, "include") &&
        (Consume(tail, "\"") || Consume(tail, "<"))) {
      split.includes.emplace_back(tail.substr(0, tail.find_first_of("\">")));
    } else {
      split.rest += line;
    }
    split.rest += '\n';
  }
  return split;
}

}  // namespace cotangent::stand_in
