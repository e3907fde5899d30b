// Trains a small transformer to predict the next character of a text, and lets it write on.
//
//   char_transformer TEXT [EPOCHS] [MODEL.ctg]
//
// Ctrl-C saves the model, and running it again goes on from there.

#include <cotangent/cotangent.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>

namespace ct = cotangent;
namespace nn = cotangent::nn;

namespace {

constexpr int64_t kBytes = 256;
constexpr int64_t kContext = 32;
constexpr int64_t kWidth = 64;
constexpr int64_t kHeads = 4;
constexpr int kBlocks = 2;

// Rows are windows into the text, cut out when they are asked for.
class Windows final : public ct::DataSource {
 public:
  explicit Windows(std::string_view text) : text_(text) {}

  int64_t size() const override { return (std::ssize(text_) - kContext - 1) / kStride; }

  // Each epoch cuts them at other places.
  ct::Feeds Read(std::span<const int64_t> rows, int64_t epoch) const override {
    std::vector<uint8_t> bytes;
    for (const int64_t row : rows) {
      const std::string_view window =
          text_.substr(row * kStride + (row + epoch) % kStride, kContext + 1);
      bytes.insert(bytes.end(), window.begin(), window.end());
    }
    const auto table = ct::NDArray::From({std::ssize(rows), kContext + 1}, bytes);
    return {{"text", table.Slice(1, {0, -1})}, {"next", table.Slice(1, {1})}};
  }

 private:
  static constexpr int64_t kStride = 8;
  std::string_view text_;
};

ct::Graph BuildModel() {
  ct::Graph graph;
  const ct::SDVariable text = graph.Placeholder("text", ct::DataType::kInt64, {"batch", kContext});
  const ct::SDVariable next = graph.Placeholder("next", ct::DataType::kInt64, {"batch", kContext});
  // The table also scores the next character, so it starts small.
  const ct::NDArray::Normal small = {0, 0.1};
  const nn::Embedding characters(kBytes, kWidth, {.initializer = small});
  ct::SDVariable x = nn::PositionEmbedding(kContext, {.initializer = small})(characters(text));
  for (int i = 0; i < kBlocks; ++i)
    x = nn::TransformerBlock(kHeads, 4 * kWidth, {.causal = true, .dropout = 0.1})(x);
  const ct::SDVariable logits = nn::TiedDense(characters)(nn::LayerNorm()(x)).Rename("logits");
  graph.SetOutputs({ArgMax(At(logits, -1, 1), -1).Rename("likeliest")});
  graph.SetLosses({SoftmaxCrossEntropy(logits, next)});
  return graph;
}

std::string WriteOn(const ct::Graph& graph, std::string text, int count) {
  const ct::Session session(graph);
  for (int i = 0; i < count; ++i) {
    const auto window =
        ct::NDArray::From<uint8_t>({1, kContext}, {text.end() - kContext, text.end()});
    text += static_cast<char>(
        session.Run({{"text", window.Cast(ct::DataType::kInt64)}}).at("likeliest").Item<uint8_t>());
  }
  return text;
}

void Train(const std::string& text, int64_t epochs, const std::filesystem::path& model) {
  constexpr int64_t kBatchSize = 32;
  const size_t split = text.size() / 10 * 9;
  const Windows training(std::string_view(text).substr(0, split));
  const Windows validation(std::string_view(text).substr(split));
  const int64_t steps = epochs * ((training.size() - 1) / kBatchSize + 1);

  ct::Graph graph = exists(model) ? ct::Load(model) : BuildModel();
  const ct::Schedule rate = WithWarmup(20, ct::CosineDecay{.initial = 0.005, .length = steps});
  ct::Trainer trainer(
      graph, graph.Losses(),
      {.updater = ct::AdamW{.learning_rate = rate, .weight_decay = 0.1},
       .groups = {{.weights = {"*/scale", "*/bias"}, .regularization = ct::Regularization{}}},
       .clip = {.norm = 1}});
  ct::ClassificationEvaluation characters;
  const ct::History history = Fit(trainer, training,
                                  {.epochs = std::max<int64_t>(epochs - trainer.epochs_done(), 0),
                                   .batch_size = kBatchSize,
                                   .validation = &validation,
                                   .metrics = {{characters, "logits", "next"}},
                                   .checkpoints = {.file = model}});
  if (history.ending == ct::History::Ending::kInterrupted) return;
  std::cout << WriteOn(graph, text.substr(split, kContext), 200) << '\n';
  std::cout << "validation loss: " << history.epochs.back().at("validation_loss") << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 2 || argc > 4) throw std::invalid_argument("give TEXT [EPOCHS] [MODEL.ctg]");
    std::ifstream file(argv[1], std::ios::binary);
    const std::string text(std::istreambuf_iterator<char>(file), {});
    if (text.size() < 1000)
      throw std::invalid_argument(std::string(argv[1]) + " is not a text of 1,000 bytes or more.");
    const int64_t epochs = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 10;
    if (epochs < 1) throw std::invalid_argument("EPOCHS must be a number from 1 up.");
    Train(text, epochs, argc > 3 ? argv[3] : "char_transformer.ctg");
  } catch (const std::exception& error) {
    std::cerr << "char_transformer: " << error.what() << '\n';
    return 2;
  }
}
