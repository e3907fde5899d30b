// Finding a file that another file names, such as a model's external data. Internal.

#ifndef COTANGENT_SERIALIZATION_FILES_COMPANION_FILE_H_
#define COTANGENT_SERIALIZATION_FILES_COMPANION_FILE_H_

#include <filesystem>
#include <string>

namespace cotangent {

// The real path of `location`, which is relative to the folder of `owner`. The owner is not
// trusted, so this throws if the location leads out of that folder, by ".." or by a link.
//
// The one exception is Hugging Face's cache, where each file of a model's folder is a link into a
// folder named "blobs". If the owner is such a link, a link beside it may lead to the same folder.
std::filesystem::path CompanionFile(const std::filesystem::path& owner,
                                    const std::string& location);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILES_COMPANION_FILE_H_
