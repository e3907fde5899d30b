#include "cotangent/examples/tokenizer.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <stdexcept>
#include <tuple>

namespace examples {
namespace {

// The file spells each byte as a printable character: itself, or else one from U+0100 on.
std::string BytesOf(const std::string& spelling) {
  static const std::string kUnprintable = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= 32 || (byte >= 127 && byte <= 160) || byte == 173)
        bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (size_t i = 0; i < spelling.size(); ++i) {
    int code = static_cast<unsigned char>(spelling[i]);
    if (code >= 0x80) code = (code & 0x1F) << 6 | (spelling.at(++i) & 0x3F);
    bytes += code < 256 ? static_cast<char>(code) : kUnprintable.at(code - 256);
  }
  return bytes;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  const nlohmann::json json = nlohmann::json::parse(file);
  const std::string splitting = json.at("pre_tokenizer").dump();
  if (splitting.find("ByteLevel") == std::string::npos)
    throw std::runtime_error(path.string() + " is not a byte-level BPE tokenizer");
  splits_digits_ = splitting.find("\"individual_digits\":true") != std::string::npos;

  for (const nlohmann::json& token : json.at("added_tokens"))
    texts_[special_[token.at("content")] = token.at("id")] = token.at("content");
  for (const auto& [spelling, token] : json.at("model").at("vocab").items()) {
    if (!special_.contains(spelling))
      texts_[tokens_[BytesOf(spelling)] = token] = BytesOf(spelling);
  }
  // Older files join the two halves of a merge with a space.
  for (const nlohmann::json& merge : json.at("model").at("merges")) {
    const std::string both =
        merge.is_string() ? merge.get<std::string>()
                          : merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>();
    const size_t space = both.find(' ');
    merge_ranks_.emplace(std::pair(BytesOf(both.substr(0, space)), BytesOf(both.substr(space + 1))),
                         merge_ranks_.size());
  }
}

bool Tokenizer::IsSpecial(int64_t token) const { return special_.contains(Decode(token)); }

void Tokenizer::EncodeWord(const std::string& word, std::vector<int64_t>& tokens) const {
  std::vector<std::string> parts;
  for (const char byte : word) parts.emplace_back(1, byte);
  while (true) {
    size_t best = 0;
    size_t best_rank = merge_ranks_.size();
    for (size_t i = 1; i < parts.size(); ++i) {
      const auto merge = merge_ranks_.find({parts[i - 1], parts[i]});
      if (merge != merge_ranks_.end() && merge->second < best_rank)
        std::tie(best, best_rank) = std::pair(i, merge->second);
    }
    if (best == 0) break;
    parts[best - 1] += parts[best];
    parts.erase(parts.begin() + static_cast<int64_t>(best));
  }
  for (const std::string& part : parts) tokens.push_back(tokens_.at(part));
}

std::vector<int64_t> Tokenizer::Encode(const std::string& text) const {
  const std::regex word(std::string(R"('(?:[stmd]|re|ve|ll)| ?[^\s\d[:punct:]]+|)") +
                        (splits_digits_ ? R"(\d)" : R"( ?\d+)") +
                        R"(| ?[[:punct:]]+|\s+(?!\S)|\s+)");
  std::vector<int64_t> tokens;
  for (size_t at = 0; at < text.size();) {
    size_t end = text.size();
    auto next_special = special_.end();
    for (auto entry = special_.begin(); entry != special_.end(); ++entry) {
      if (const size_t found = text.find(entry->first, at); found < end)
        std::tie(end, next_special) = std::pair(found, entry);
    }
    const std::string plain = text.substr(at, end - at);
    for (std::sregex_iterator match(plain.begin(), plain.end(), word);
         match != std::sregex_iterator(); ++match)
      EncodeWord(match->str(), tokens);
    if (next_special == special_.end()) break;
    tokens.push_back(next_special->second);
    at = end + next_special->first.size();
  }
  return tokens;
}

}  // namespace examples
