"""Finds clusters in Fashion-MNIST by PCA and k-means, and draws them.

mpiexec -n 2 python clusters.py fashion.h5 clusters.svg

If the HDF5 file is missing, it is made from Debian's package dataset-fashion-mnist.
"""

import argparse
from pathlib import Path

import hearth as ht

SOURCE = "/usr/share/datasets/fashion-mnist/train-{}-ubyte.gz"
CLUSTERS, SIDE = 10, 28


def drawing(points: list[list[float]], labels: list[int], means: list[list[float]]) -> str:
    """All numbers lie between 0 and 1. Each cluster's mean image goes under the plot."""
    colours = [f"hsl({360 * k // CLUSTERS},70%,45%)" for k in range(CLUSTERS)]
    shapes = [
        f"<circle r='0.9' cx='{10 + 320 * x:.1f}' cy='{245 - 230 * y:.1f}' fill='{colours[k]}'/>"
        for (x, y), k in zip(points, labels, strict=True)
    ]
    shapes += [
        f"<rect width='1' height='1' x='{12 + 32 * k + pixel % SIDE}' y='{255 + pixel // SIDE}' "
        f"fill='{colours[k]}' opacity='{shade:.2f}' shape-rendering='crispEdges'/>"
        for k, image in enumerate(means)
        for pixel, shade in enumerate(image)
    ]
    head = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 340 290'>"
    return "\n".join([head, "<rect width='340' height='290' fill='white'/>", *shapes, "</svg>\n"])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="an HDF5 file with train/images")
parser.add_argument("picture", type=Path, help="the SVG file to write")
options = parser.parse_args()

if not ht.MPI_WORLD.bcast(options.data.exists()):
    ht.save_hdf5(ht.load(SOURCE.format("images-idx3"), split=0), options.data, "train/images")
    ht.save_hdf5(ht.load(SOURCE.format("labels-idx1"), split=0), options.data, "train/labels", "a")
images = ht.load_hdf5(options.data, "train/images", dtype=ht.float32, split=0)
x = images.reshape(len(images), SIDE * SIDE) / 255

pca = ht.decomposition.PCA(n_components=50)
scores = pca.fit_transform(x)
kmeans = ht.cluster.KMeans(n_clusters=CLUSTERS, random_state=0).fit(scores)

shown = slice(None, None, max(len(x) // 5000, 1))
plane = scores[shown, :2] - scores[shown, :2].min(axis=0)
means = pca.inverse_transform(kmeans.cluster_centers_).clip(0, 1)
svg = drawing((plane / plane.max(axis=0)).tolist(), kmeans.labels_[shown].tolist(), means.tolist())
if x.comm.rank == 0:
    options.picture.write_text(svg)
ht.print0(
    f"50 components explain {pca.explained_variance_ratio_.sum():.6g} of the variance; "
    f"k-means took {kmeans.n_iter_} iterations"
)
