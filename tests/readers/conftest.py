import pytest

import kingpost


@pytest.fixture
def read(tmp_path):
    """Read texts as if each were a file."""

    def run(*texts, saved_as="utf-8", **options):
        paths = [tmp_path / f"{at}.csv" for at in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(saved_as))
        return kingpost.read(paths, **options)

    return run
