#include "wheelfix/gpu/choice.hpp"

namespace wheelfix::gpu {
namespace {

class Choice {
 public:
  explicit Choice(const Container& container) : images_(container.images), kept_(images_.size()) {
    keep_all([](const Arch& it) { return it.code == Code::lto || it.is_unknown(); });
  }

  /// The newest machine code that serves the GPU, in all its variants, or failing that the newest PTX.
  void serve(const Arch& gpu) {
    if (keep_newest([&](const Arch& it) { return it.code != Code::ptx && it.serves(gpu); })) return;
    keep_newest([&](const Arch& it) { return it.may_serve(gpu); });
    keep_newest([&](const Arch& it) { return it.serves(gpu); });
  }

  /// The PTX that `ptx` names, and the newest that later GPUs can use too. Returns whether there is any of the latter.
  bool keep_ptx(const Arch& ptx) {
    keep_all([&](const Arch& it) { return it == ptx; });
    return keep_newest([&](const Arch& it) { return is_portable(it) && it.serves(ptx); });
  }

  /// Where all PTX is newer than was asked for, the oldest serves most GPUs.
  void keep_oldest_ptx() {
    std::optional<unsigned> oldest;
    for (const DeviceImage& image : images_) {
      if (is_portable(image.arch)) oldest = std::min(image.arch.number, oldest.value_or(image.arch.number));
    }
    keep_all([&](const Arch& it) { return is_portable(it) && it.number == oldest; });
  }

  /// Asking for PTX alone must not take from its own GPU the code that only that one can run.
  void serve_by_ptx(const Arch& gpu) {
    for (std::size_t i = 0; i < images_.size(); ++i) {
      if (kept_[i] && images_[i].arch.code == Code::cubin && images_[i].arch.serves(gpu)) return;
    }
    if (!keep_newest([&](const Arch& it) { return it.code == Code::ptx && it.serves(gpu); })) serve(gpu);
  }

  [[nodiscard]] const std::vector<bool>& kept() const { return kept_; }

 private:
  static bool is_portable(const Arch& arch) { return arch.code == Code::ptx && arch.suffix.empty(); }

  void keep_all(const auto& fits) {
    for (std::size_t i = 0; i < images_.size(); ++i) {
      if (fits(images_[i].arch)) kept_[i] = true;
    }
  }

  /// Returns whether any image fits.
  bool keep_newest(const auto& fits) {
    std::optional<unsigned> newest;
    for (const DeviceImage& image : images_) {
      if (fits(image.arch)) newest = std::max(image.arch.number, newest.value_or(0));
    }
    keep_all([&](const Arch& it) { return fits(it) && it.number == newest; });
    return newest.has_value();
  }

  const std::vector<DeviceImage>& images_;
  std::vector<bool> kept_;
};

}  // namespace

std::vector<bool> images_to_keep(const Container& container, const ArchList& wanted) {
  Choice choice(container);
  for (const Arch& gpu : wanted.gpus) {
    if (gpu.code != Code::ptx) choice.serve(gpu);
  }
  for (const Arch& ptx : wanted.gpus) {
    if (ptx.code != Code::ptx) continue;
    if (!choice.keep_ptx(ptx)) choice.keep_oldest_ptx();
    choice.serve_by_ptx({Code::cubin, ptx.number});
  }
  for (const Arch& ptx : wanted.implied_ptx) choice.keep_ptx(ptx);
  return choice.kept();
}

}  // namespace wheelfix::gpu
