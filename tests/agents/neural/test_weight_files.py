from pathlib import Path

from clenvs.agents.neural import weight_files


def test_a_tilde_means_one_file_for_writing_and_reading(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    weight_files.write("~/mine.npz", {"bias": [1, 2]})
    assert (tmp_path / "mine.npz").exists()
    with weight_files.reading(Path("~/mine.npz"), "a test") as arrays:
        assert arrays["bias"].tolist() == [1, 2]
