// Continues a text with a language model that was exported to ONNX with its key-value cache, as by
//
//   optimum-cli export onnx --task text-generation-with-past -m HuggingFaceTB/SmolLM2-135M smollm2
//   generate smollm2/model.onnx smollm2/tokenizer.json "The capital of France is"
//
// The cache stays in the session, and each step feeds only the token that the last one chose.

#include <cotangent/cotangent.h>

#include <chrono>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "cotangent/examples/tokenizer.h"

namespace ct = cotangent;

namespace {

// For `tokens`, which follow `seen` others. Exporters differ in which of these inputs they write.
ct::Feeds FeedsFor(const ct::Graph& graph, const std::vector<int64_t>& tokens, int64_t seen) {
  const int64_t count = std::ssize(tokens);
  const ct::Feeds all = {
      {"input_ids", ct::NDArray::From<int64_t>({1, count}, tokens)},
      {"attention_mask", ct::NDArray::Ones({1, seen + count}, ct::DataType::kInt64)},
      {"position_ids", ct::NDArray::Arange(seen + count).Slice(0, {seen}).Reshape({1, count})},
      {"use_cache_branch", ct::NDArray::Full({1}, seen > 0, ct::DataType::kBool)}};
  ct::Feeds feeds;
  for (const ct::SDVariable& input : graph.Variables(ct::VariableKind::kPlaceholder)) {
    if (all.contains(input.name())) feeds[input.name()] = all.at(input.name()).Cast(input.dtype());
  }
  return feeds;
}

void Generate(const ct::Graph& graph, const examples::Tokenizer& tokenizer,
              const std::string& prompt, int64_t most_tokens) {
  const std::string likeliest = ArgMax(Get(graph.Get("logits"), {0, -1}), 0).name();
  ct::StatefulSession model(graph);
  std::vector<int64_t> tokens = tokenizer.Encode(prompt);
  if (tokens.empty()) throw std::invalid_argument("the prompt is empty");

  std::cout << prompt;
  std::chrono::steady_clock::time_point after_prompt;
  int64_t steps = 0;
  for (int64_t seen = 0; steps < most_tokens;) {
    const ct::NamedArrays results = model.Run(FeedsFor(graph, tokens, seen), {likeliest});
    if (steps++ == 0) after_prompt = std::chrono::steady_clock::now();
    seen += std::ssize(tokens);
    tokens = {results.at(likeliest).Item<int64_t>()};
    if (tokenizer.IsSpecial(tokens[0])) break;
    std::cout << tokenizer.Decode(tokens[0]) << std::flush;
  }
  std::cout << '\n';
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - after_prompt;
  if (steps > 1) std::cerr << static_cast<double>(steps - 1) / time.count() << " tokens a second\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4 || argc > 5) {
    std::cerr << "usage: generate MODEL TOKENIZER.json PROMPT [TOKENS]\n";
    return 2;
  }
  Generate(ct::Load(argv[1]), examples::Tokenizer(argv[2]), argv[3],
           argc > 4 ? std::stoll(argv[4]) : 64);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "generate: " << error.what() << '\n';
  return 2;
}
