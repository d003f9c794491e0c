"""Files of the user's own, and downloads from a server on this machine."""

import gzip
import hashlib
import http.server
import os
import threading

import numpy as np
import pytest

from clenvs import ConfigError
from clenvs.domains.streams import datasets, downloads, idx
from tests.images import blobs

ARRAYS = (*blobs(40), *blobs(20, seed=1))
CONTENTS = {
    name: bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    for name, array in zip(idx.FILES, ARRAYS, strict=True)
}


@pytest.fixture
def folder(tmp_path):
    for name, content in CONTENTS.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_idx_files_are_read_under_either_spelling_gzipped_or_not(folder):
    spellings = ("train-images.idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")
    for name, spelling in zip(idx.FILES, spellings, strict=False):
        (folder / name).unlink()
        (folder / spelling).write_bytes(gzip.compress(CONTENTS[name]))
    (folder / idx.FILES[2]).rename(folder / "t10k-images.idx3-ubyte")
    dataset = datasets.load(folder)
    assert np.array_equal(dataset.train.images[:, 0], ARRAYS[0])
    assert np.array_equal(dataset.test.images[:, 0], ARRAYS[2])
    assert dataset.test.rows[3].tolist() == [3, 13]


def test_further_idx_files_are_named(folder):
    (folder / f"{idx.FILES[0]}.gz").write_bytes(b"torchvision keeps both")
    (folder / "val-images-idx3-ubyte").write_bytes(CONTENTS[idx.FILES[2]])
    with pytest.warns(UserWarning, match="are used, and not val-images-idx3-ubyte$"):
        datasets.load(folder)


def test_a_file_that_is_replaced_with_its_size_and_date_is_read_again(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    assert datasets.load(f"~/{folder.name}").test.rows[0].tolist() == [0, 10]
    was, new = (folder / idx.FILES[3]).stat(), folder / "new"
    new.write_bytes(CONTENTS[idx.FILES[3]][:8] + ARRAYS[3][::-1].tobytes())
    os.utime(new, ns=(was.st_atime_ns, was.st_mtime_ns))
    new.replace(folder / idx.FILES[3])
    assert datasets.load(f"~/{folder.name}").test.rows[0].tolist() == [9, 19]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        (0, CONTENTS[idx.FILES[0]][:-1], "is cut off"),
        (0, gzip.compress(CONTENTS[idx.FILES[0]])[:99], "is cut off or damaged"),
        (1, b"<html>Not found</html>", "is not an IDX file of labels"),
        (2, CONTENTS[idx.FILES[3]], "is not an IDX file of images"),
        (3, b"", "is not an IDX file"),
        (3, CONTENTS[idx.FILES[1]], "must have one label for each of 20 images"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_named(folder, file, content, message):
    datasets.load(folder)  # a reading from before the damage must not hide it
    (folder / idx.FILES[file]).write_bytes(content)
    with pytest.raises(ConfigError, match=f"{idx.FILES[file]} {message}"):
        datasets.load(folder)


def test_a_missing_file_or_name_is_named(folder):
    (folder / idx.FILES[3]).unlink()
    for data, message in [
        (folder, "has no file t10k-labels"),
        (folder / "mine.npz", "there is no file or folder .*mine.npz"),
        ("fashion_mnist", "did you mean 'fashion-mnist'"),
        (3, "data must be"),
    ]:
        with pytest.raises(ConfigError, match=message):
            datasets.load(data)


def test_an_npz_may_have_colour_floats_names_for_labels_and_no_test_part(tmp_path):
    images = np.random.default_rng(0).uniform(-2, 5, (24, 6, 5, 3))
    np.savez(tmp_path / "own.npz", images=images, labels=["dog", "cat"] * 12)
    dataset = datasets.load(tmp_path / "own.npz")
    assert dataset.train.images[7, 2] == pytest.approx(images[7, :, :, 2])
    assert (dataset.black, dataset.white) == pytest.approx((images.min(), images.max()))
    assert [rows.tolist() for rows in dataset.test.rows] == [[3, 15], [2, 14]]
    assert sorted(np.concatenate(dataset.train.rows + dataset.test.rows)) == list(range(24))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": ARRAYS[0]}, "has no array 'images', only: pictures"),
        ({"x": ARRAYS[0], "y": ARRAYS[1], "x_test": ARRAYS[2]}, "has no array 'y_test'"),
        ({"x": ARRAYS[0], "y": ARRAYS[1] * 0}, "at least 2 classes"),
        ({"x": ARRAYS[0][:12], "y": ARRAYS[1][:12]}, "has 2 images of class 0"),
        ({"x": ARRAYS[0] * np.nan, "y": ARRAYS[1]}, "not finite"),
        ({"x": ARRAYS[1], "y": ARRAYS[1]}, "must be images"),
        ({"x": np.array([{}]), "y": ARRAYS[1]}, "plain arrays, and 'x' holds Python objects"),
    ],
)
def test_a_wrong_npz_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "own.npz", **arrays)
    with pytest.raises(ConfigError, match=f"own.npz.* {message}"):
        datasets.load(tmp_path / "own.npz")


def test_a_cut_off_npz_is_named(tmp_path):
    np.savez(path := tmp_path / "own.npz", images=ARRAYS[0], labels=ARRAYS[1])
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(ConfigError, match=r"own\.npz is not a whole"):
        datasets.load(path)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for MNIST's mirrors: the first has nothing, and the second has ``files``."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.send_response(200 if self.path in self.server.files else 404)
            self.end_headers()
            self.wfile.write(self.server.files.get(self.path, b""))

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.files = {f"/b/{name}.gz": gzip.compress(each) for name, each in CONTENTS.items()}
        mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{name}/" for name in "ab")
        checksums = tuple(hashlib.sha256(each).hexdigest() for each in CONTENTS.values())
        monkeypatch.setattr(downloads, "SOURCES", {"mnist": downloads.Source(mirrors, checksums)})
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_named_data_set_is_downloaded_once_and_checked_when_read(server, tmp_path):
    assert np.array_equal(datasets.load("mnist").train.images[:, 0], ARRAYS[0])
    datasets.load("MNIST")
    assert len(server.asked) == 8
    cached = tmp_path / "clenvs/mnist" / f"{idx.FILES[1]}.gz"
    cached.write_bytes(gzip.compress(CONTENTS[idx.FILES[3]]))
    with pytest.raises(ConfigError, match=f"{idx.FILES[1]}.gz has the wrong checksum; delete it"):
        datasets.load("mnist")


@pytest.mark.parametrize(("end", "message"), [(-9, "cut off"), (None, "wrong checksum")])
def test_a_bad_download_is_named_and_not_kept(server, tmp_path, end, message):
    good = dict(server.files)
    server.files[f"/b/{idx.FILES[1]}.gz"] = gzip.compress(b"something else")[:end]
    with pytest.raises(ConfigError, match=f"can't download {idx.FILES[1]}.gz .*{message}"):
        datasets.load("mnist")
    assert [path.name for path in (tmp_path / "clenvs/mnist").iterdir()] == [f"{idx.FILES[0]}.gz"]
    server.files = good
    assert len(datasets.load("mnist").train.rows) == 10
