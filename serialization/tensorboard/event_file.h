// Writing the event files that TensorBoard reads. Internal.

#ifndef COTANGENT_SERIALIZATION_TENSORBOARD_EVENT_FILE_H_
#define COTANGENT_SERIALIZATION_TENSORBOARD_EVENT_FILE_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "cotangent/core/ndarray.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent_tensorboard {
class Event;
}

namespace cotangent {

class EventFile {
 public:
  // Starts a new file in `folder`, which is made if need be. TensorBoard drops what older files
  // there say of `first_step` and later steps, so a resumed run continues their curves.
  EventFile(const std::filesystem::path& folder, int64_t first_step);

  void AddScalar(std::string_view tag, int64_t step, double value);
  // Of the finite elements.
  void AddHistogram(std::string_view tag, int64_t step, const NDArray& values);
  void Flush();

 private:
  void Write(cotangent_tensorboard::Event& event, int64_t step);
  [[noreturn]] void FailToWrite() const;

  std::filesystem::path path_;
  File file_;
};

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_TENSORBOARD_EVENT_FILE_H_
