#pragma once

#include <hearth/core/dndarray.hpp>
#include <string>

namespace example {

/// Replicated, or split along the samples: float32 images [N, C, H, W] and int64 labels [N].
struct LabelledImages {
  hearth::DNDarray images;
  hearth::DNDarray labels;

  hearth::Index size() const { return images.shape(0); }
  hearth::Shape image_shape() const { return {images.shape(1), images.shape(2), images.shape(3)}; }
};

struct ImageData {
  LabelledImages train;
  LabelledImages test;
};

/// Loads and checks an IDX folder or an HDF5 file, and standardises both parts by the training
/// images' mean and deviation. On several nodes, every rank reads the whole of a small file.
ImageData load_images(const std::string& path, hearth::Index classes,
                      const hearth::Communicator& comm);

}  // namespace example
