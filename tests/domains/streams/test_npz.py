"""Arrays as people save them are read rightly, or the cause is named."""

import pickle
from contextlib import nullcontext

import gymnasium as gym
import numpy as np
import pytest

import clenvs
from clenvs import ConfigError
from clenvs.domains.streams import datasets
from tests.images import blobs

pytestmark = pytest.mark.filterwarnings("error")

(X, Y), (TEST_X, TEST_Y) = blobs(60), blobs(20, seed=1)
TRAIN, TEST = {"x_train": X, "y_train": Y}, {"x_test": TEST_X, "y_test": TEST_Y}
NOISE = np.random.default_rng(0).normal(0, 0.4, TEST_X.shape)


@pytest.fixture
def save(tmp_path):
    def saved(**arrays):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npz"
        np.savez(path, **arrays)
        return path

    return saved


def smooth(side, channels):
    """Pictures, with channels first, in which neighbours are alike."""
    noise = np.random.default_rng(0).normal(size=(60, channels, side, side))
    return noise.cumsum(2).cumsum(3).astype(np.float32)


@pytest.mark.parametrize(
    "keys",
    [
        "images labels images_test labels_test",
        "images labels x_test y_test",
        "x y test_x test_y",
        "X_train Y_train X_test Y_test",
        "trainX trainY testX testY",
        "Xtr ytr Xte yte",
        "train_set_x train_set_y test_set_x test_set_y",
        "data targets test_data test_targets",
        "train-images train-labels t10k-images t10k-labels",
        "x_train y_train x_val y_val",
        "data fine_labels valid_data valid_fine_labels",
    ],
)
def test_a_test_set_is_used_under_any_usual_keys(save, keys):
    dataset = datasets.load(save(**dict(zip(keys.split(), (X, Y, TEST_X, TEST_Y), strict=True))))
    assert np.array_equal(dataset.train.images[:, 0], X)
    assert np.array_equal(dataset.test.images[:, 0], TEST_X)
    assert dataset.test.rows[3].tolist() == [3, 13]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"other": TEST_X, "answers": TEST_Y}, "may have a test set in 'other'"),
        ({"test_idx": np.arange(9)}, "may have a test set in 'test_idx'"),
        ({"test": {"x": TEST_X, "y": TEST_Y}}, "may have a test set in 'test'"),
        ({**TEST, "x_test": (TEST_X / 256).astype("u1")}, "from 0 to 0.* one scale"),
        ({"testPics": TEST_X, "labels_test": TEST_Y}, "no array 'images_test', only: .*testPics"),
        ({**TEST, "x_test": TEST_X / 255}, "from 0 to 25.*'x_test'.* to 0.99.*one scale"),
        ({"x_train": X / 255, **TEST, "x_test": 1.0 * TEST_X}, "save both on one scale"),
        ({"x_train": X / 255, **TEST, "x_test": TEST_X / 127.5 - 1}, "save both on one scale"),
        ({**TEST, "x_test": (TEST_X > 127).astype("u1")}, "save both on one scale"),
        ({**TEST, "x_test": TEST_X[:, :4]}, r"shape \(1, 4, 8\), but .* \(1, 8, 8\)"),
        ({**TEST, "y_test": TEST_Y.astype(str)}, "one is text and one is numbers"),
        ({"y_train": Y.astype(str).astype(object)}, r"'y_train' holds Python objects.*astype\(str"),
        ({"y_train": np.c_[Y % 2, Y % 3 > 0]}, "one label for each of 60 images"),
    ],
)
def test_what_would_give_wrong_results_is_refused(save, more, message):
    with pytest.raises(ConfigError, match=message):
        datasets.load(save(**TRAIN | more))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"val_images": TEST_X[:10], "val_labels": TEST_Y[:10]}, "not val_images, val_labels$"),
        ({"coarse_labels": Y // 2, "unlabeled": X[:7]}, "not coarse_labels, unlabeled$"),
        ({"images": X[:30], "labels": Y[:30]}, "not images, labels$"),
        ({"more": {"x": X, "y": Y}, "ragged": np.array([X, X[:2]], object)}, "not more, ragged$"),
        ({"x_test": TEST_X // 10}, "are they on one scale"),
        ({"x_train": X / 255, "x_test": TEST_X / 255 + NOISE}, "are they on one scale"),
    ],
)
def test_what_may_be_meant_otherwise_is_told_at_every_reading(save, more, message):
    path = save(**TRAIN | TEST | more)
    for _ in range(2):
        with pytest.warns(UserWarning, match=message):
            dataset = datasets.load(path)
    assert (len(dataset.train.images), len(dataset.test.images)) == (60, 20)


@pytest.mark.parametrize("test", [{}, {"test_images": TEST_X, "test_labels": TEST_Y}])
@pytest.mark.parametrize("key", ["train_features", "std_dev", "val_loss"])
def test_other_arrays_never_displace_plain_ones_or_get_them_refused(save, test, key):
    with pytest.warns(UserWarning, match=f"and not {key}$"):
        dataset = datasets.load(save(images=X, labels=Y, **test, **{key: np.ones((60, 5))}))
    assert np.array_equal(dataset.train.images[:, 0], X)
    assert not dataset.revised


def test_class_names_and_single_values_are_passed_over_and_never_unpickled(save):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("it was unpickled",)

    names = {"names": np.array([Trap()] * 10), "labels": list("abcdefghij"), "classes": range(10)}
    dataset = datasets.load(save(x=X, y=Y, test_size=0.2, **names))
    assert dataset.test.rows[3].tolist() == [13]


@pytest.mark.parametrize(
    "spell",
    [
        lambda y: (y + 1).astype(str),
        lambda y: (y + 1).astype("S"),
        lambda y: (y / 2 - 3).astype(str),
        lambda y: [f"class_{label}" for label in y],
        lambda y: np.eye(12)[y],
        lambda y: y[:, None],
    ],
)
def test_classes_are_in_the_order_of_their_numbers(save, spell):
    dataset = datasets.load(save(x=X, y=spell(np.arange(60) % 12)))
    assert [rows[0] for rows in dataset.train.rows] == list(range(12))


@pytest.mark.parametrize(("side", "channels"), [(32, 3), (28, 1), (8, 1), (16, 3)])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["first", "last"])
def test_flat_rows_become_the_pictures_that_they_were(save, side, channels, axes):
    images = smooth(side, channels)
    rows = images.transpose(axes).reshape(60, -1)
    guessed = pytest.warns(UserWarning, match=rf"guessed to be pictures of .*{side}, {side}")
    with nullcontext() if side in (28, 32) else guessed:
        dataset = datasets.load(save(x=rows, y=Y, x_test=rows[:20], y_test=Y[:20]))
    assert np.array_equal(dataset.train.images, images)
    assert np.array_equal(dataset.test.images, images[:20])


def test_rows_that_look_like_no_picture_stay_flat_unless_they_are_mnists_or_cifars(save):
    rows = np.random.default_rng(0).random((60, 3072))
    assert datasets.load(save(x=rows[:, :768], y=Y)).train.images.shape[1:] == (1, 1, 768)
    for width, shape in {784: (1, 28, 28), 3072: (3, 32, 32)}.items():
        path = save(x=rows[:, :width], y=Y)
        with pytest.warns(UserWarning, match=rf"guessed.*\[1, {width}\] for features"):
            assert datasets.load(path).train.images.shape[1:] == shape
        assert datasets.load(path, [1, width]).train.images.shape[1:] == (1, 1, width)


def test_a_table_whose_columns_have_scales_of_their_own_is_no_picture(save):
    rng = np.random.default_rng(0)
    for _ in range(20):
        rows = rng.normal(rng.lognormal(0, 2, 36), rng.lognormal(0, 2, 36), (60, 36))
        dataset = datasets.load(save(x=rows, y=Y))
        assert (dataset.train.images.shape[1:], dataset.revised) == ((1, 1, 36), False)


def test_image_shape_folds_other_rows_and_a_convolution_asks_for_it(save):
    images = smooth(8, 3)[:, :, :5]
    path = save(x=images.transpose(0, 2, 3, 1).reshape(60, -1), y=Y)
    with pytest.warns(UserWarning, match=r"shape \(1, 1, 120\).* image_shape"):
        clenvs.make_agent("finetune", gym.make("CL/SplitMNIST-v0", data=path), backbone="conv")
    env = gym.make("CL/PermutedMNIST-v0", data=path, image_shape=[5, 8, 3])
    assert np.array_equal(env.unwrapped.lanes.domain.members[0].dataset.train.images, images)
    with pytest.raises(ConfigError, match=r"has images of shape \(120,\), not \(8, 8\)"):
        datasets.load(path, [8, 8])


@pytest.mark.parametrize(
    ("arrays", "revision"),
    [
        (TRAIN | TEST, 1),
        ({"x": X, "y": Y.astype(str)}, 1),
        ({"x": X, "y": (Y + 1).astype(str)}, 2),
        ({"x": X, "y": Y, "test_x": TEST_X, "test_y": TEST_Y}, 2),
        ({"x": smooth(28, 1).reshape(60, -1), "y": Y}, 2),
    ],
)
def test_a_file_that_is_now_read_otherwise_has_another_revision(save, arrays, revision):
    env = gym.make("CL/SplitMNIST-v0", data=save(**arrays), batch_size=4)
    assert pickle.loads(pickle.dumps(env)).unwrapped.lanes.domain.revision == revision


def test_a_data_set_from_a_released_pickle_can_be_pickled_again(save):
    dataset = datasets.load(save(**TRAIN))
    del dataset.revised
    assert not pickle.loads(pickle.dumps(dataset)).revised
