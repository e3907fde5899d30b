// The byte-level BPE of GPT-2 and its successors, read from Hugging Face's tokenizer.json.

#ifndef COTANGENT_EXAMPLES_TOKENIZER_H_
#define COTANGENT_EXAMPLES_TOKENIZER_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace examples {

// It splits words as the original does for ASCII text, and takes every other character for a
// letter.
class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& path);

  std::vector<int64_t> Encode(const std::string& text) const;
  // The bytes of a token, which may be part of a character.
  const std::string& Decode(int64_t token) const { return texts_.at(token); }
  // Such as the one that ends a text.
  bool IsSpecial(int64_t token) const;

 private:
  void EncodeWord(const std::string& word, std::vector<int64_t>& tokens) const;

  std::map<std::string, int64_t> tokens_;
  std::map<int64_t, std::string> texts_;
  std::map<std::string, int64_t> special_;
  std::map<std::pair<std::string, std::string>, size_t> merge_ranks_;
  bool splits_digits_ = false;
};

}  // namespace examples

#endif  // COTANGENT_EXAMPLES_TOKENIZER_H_
