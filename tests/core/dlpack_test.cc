#include "cotangent/core/dlpack.h"

#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

#include "cotangent/core/compare.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

// Another library's tensor: two rows of three floats.
struct Foreign {
  std::array<float, 7> memory = {0, 1, 2, 3, 4, 5, 6};
  std::array<int64_t, 2> shape = {2, 3};
  int deletions = 0;
  DLManagedTensorVersioned tensor = {
      .version = {1, 0},
      .manager_ctx = this,
      .deleter =
          [](DLManagedTensorVersioned* self) {
            ++static_cast<Foreign*>(self->manager_ctx)->deletions;
          },
      .dl_tensor = {
          memory.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, sizeof(float)}};
};

TEST(DlpackTest, EveryTypeAndLayoutComesBackOnTheSameMemory) {
  for (const DataType dtype : kArithmeticDataTypes) {
    const NDArray all = NDArray::Arange(24, dtype).Reshape({2, 3, 4});
    for (const NDArray& view : {all, all.Transpose().Slice(0, {.step = -2}), all.View({1, 2, 3})}) {
      const NDArray back = FromDlpack(ToDlpack(view));
      EXPECT_EQ(back.raw_data(), view.raw_data());
      EXPECT_TRUE(Identical(back, view));
    }
  }
}

TEST(DlpackTest, ALentArrayOutlivesItsOwner) {
  DLManagedTensorVersioned* lent =
      ToDlpack(NDArray::Arange(6, DataType::kBFloat16).Reshape({2, 3}).Transpose());
  EXPECT_EQ(lent->dl_tensor.dtype.code, kDLBfloat);
  EXPECT_EQ(Strides(lent->dl_tensor.strides, lent->dl_tensor.strides + 2), (Strides{1, 3}));
  EXPECT_EQ(FromDlpack(lent).Get({2, 1}), 5);
}

TEST(DlpackTest, TheDeleterRunsWhenTheLastViewIsGone) {
  Foreign foreign;
  {
    const NDArray row = FromDlpack(&foreign.tensor).At(1);
    row.Fill(9);
    EXPECT_FALSE(row.IsSoleOwner());
    EXPECT_EQ(foreign.deletions, 0);
  }
  EXPECT_EQ(foreign.deletions, 1);
  EXPECT_EQ(foreign.memory, (std::array<float, 7>{0, 1, 2, 3, 9, 9, 9}));
}

TEST(DlpackTest, ReadOnlyMemoryIsCopiedUnlessItIsOnlyRead) {
  Foreign foreign;
  foreign.tensor.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  EXPECT_NE(FromDlpack(&foreign.tensor).raw_data(), &foreign.memory[1]);
  EXPECT_EQ(FromDlpack(&foreign.tensor, {.read_only = true}).raw_data(), &foreign.memory[1]);
}

TEST(DlpackTest, ARefusedTensorIsStillDeleted) {
  std::array<Foreign, 4> bad;
  bad[0].tensor.version.major = 2;
  bad[1].tensor.dl_tensor.dtype = {kDLComplex, 64, 1};
  bad[2].tensor.dl_tensor.device.device_type = kDLMetal;
  bad[3].tensor.dl_tensor.dtype.lanes = 4;
  for (Foreign& foreign : bad) {
    EXPECT_REFUSED(FromDlpack(&foreign.tensor), kUnsupported, "DLPack");
    EXPECT_EQ(foreign.deletions, 1);
  }
  EXPECT_REFUSED(ToDlpack(NDArray::FromStrings({1}, {"a"})), kTypeMismatch, "strings");
}

}  // namespace
}  // namespace cotangent
