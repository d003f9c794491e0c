"""Small generated image sets, so that no test needs a download."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np


def blobs(count, seed=0, size=8):
    """Noisy copies of ten fixed patterns, as bytes, and their labels."""
    patterns = np.random.default_rng(99).random((10, size, size)) < 0.3
    labels = np.arange(count) % 10
    noise = np.random.default_rng(seed).random((count, size, size))
    return (150 * patterns[labels] + 105 * noise).astype(np.uint8), labels.astype(np.uint8)


@functools.cache
def blobs_file():
    """The path of an .npz with 600 training images and 200 held out."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (images, labels), (test_images, test_labels) = blobs(600), blobs(200, seed=1)
    path = Path(folder) / "blobs.npz"
    np.savez(path, images=images, labels=labels, test_images=test_images, test_labels=test_labels)
    return str(path)


def small():
    """Keywords for either MNIST id."""
    return {"data": blobs_file(), "batch_size": 16}
