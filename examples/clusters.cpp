// Finds clusters in Fashion-MNIST by PCA and k-means, and draws them:
//     mpiexec -n 2 hearth-example-clusters fashion.h5 clusters.svg
// If the HDF5 file is missing, it is made from Debian's package dataset-fashion-mnist.
#include <array>
#include <filesystem>
#include <fstream>
#include <hearth/hearth.hpp>
#include <iostream>

namespace ht = hearth;

namespace {

constexpr int cluster_count = 10;
constexpr int side = 28;
constexpr std::array<const char*, cluster_count> colours{"#1f77b4", "#ff7f0e", "#2ca02c", "#d62728",
                                                         "#9467bd", "#8c564b", "#e377c2", "#7f7f7f",
                                                         "#bcbd22", "#17becf"};

void make_if_missing(const std::string& path) {
  const ht::Communicator world;
  if (world.broadcast(std::filesystem::exists(path) ? "found" : "missing") == "found") return;
  const std::string source = "/usr/share/datasets/fashion-mnist/train-";
  const auto images = ht::io::load_idx(source + "images-idx3-ubyte.gz", {.split = 0});
  const auto labels = ht::io::load_idx(source + "labels-idx1-ubyte.gz", {.split = 0});
  ht::io::save_hdf5(images, path, "train/images");
  ht::io::save_hdf5(labels, path, "train/labels", {.mode = ht::io::SaveMode::append});
}

/// `points` and `shades` lie between 0 and 1. Each cluster's mean image goes under the plot.
void draw(const std::string& path, const std::vector<double>& points,
          const std::vector<int>& clusters, const std::vector<double>& shades) {
  std::ofstream svg(path);
  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 340 290'>\n"
      << "<rect width='340' height='290' fill='white'/>\n<text x='170' y='10' font-size='7' "
      << "text-anchor='middle'>k-means clusters on the first two principal components</text>\n";
  for (std::size_t i = 0; i < clusters.size(); ++i) {
    svg << "<circle r='0.9' cx='" << 10 + 320 * points[2 * i] << "' cy='"
        << 245 - 230 * points[2 * i + 1] << "' fill='" << colours.at(clusters[i]) << "'/>\n";
  }
  auto shade = shades.begin();
  for (int cluster = 0; cluster < cluster_count; ++cluster) {
    svg << "<g transform='translate(" << 12 + 32 * cluster << " 255)' fill='" << colours.at(cluster)
        << "' shape-rendering='crispEdges'>\n";
    for (int pixel = 0; pixel < side * side; ++pixel) {
      svg << "<rect width='1' height='1' x='" << pixel % side << "' y='" << pixel / side
          << "' opacity='" << *shade++ << "'/>\n";
    }
    svg << "</g>\n";
  }
  if (!(svg << "</svg>\n" << std::flush)) throw ht::IOError("cannot write \"" + path + "\"");
}

}  // namespace

int main(int argc, char** argv) {
  const ht::Environment env(argc, argv);
  if (argc != 3) throw ht::ValueError("expected an HDF5 file to read and an SVG file to write");
  make_if_missing(argv[1]);
  const auto images =
      ht::io::load_hdf5(argv[1], "train/images", {.split = 0, .dtype = ht::float32});
  const auto x = images.reshape({images.shape(0), side * side}) / 255;

  ht::ml::PCA pca({.n_components = 50});
  const auto scores = pca.fit_transform(x);
  ht::ml::KMeans kmeans({.n_clusters = cluster_count, .random_state = 0});
  kmeans.fit(scores);

  const ht::Slice shown{.step = std::max<ht::Index>(x.shape(0) / 5000, 1)};
  const auto plane = scores[{shown, ht::Slice{0, 2}}];
  const auto low = ht::min(plane, 0);
  const auto points = ((plane - low) / (ht::max(plane, 0) - low)).tolist<double>();
  const auto clusters = kmeans.labels_()[shown].tolist<int>();
  const auto means = ht::clip(pca.inverse_transform(kmeans.cluster_centers_()), 0, 1);
  if (x.comm().rank() != 0) return 0;

  draw(argv[2], points, clusters, means.tolist<double>());
  std::cout << "50 components explain " << ht::sum(pca.explained_variance_ratio_()).item<double>()
            << " of the variance; k-means took " << kmeans.n_iter_() << " iterations\n";
}
