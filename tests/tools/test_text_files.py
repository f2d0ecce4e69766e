"""Source and configuration files are text files."""

import pytest

from toolwire import ConfigError, File, Model


@pytest.mark.parametrize("name", ["a.sql", "a.py", "a.toml", "a.yaml", "a.sh", "a.ts", "a.rs", "go.mod", "Dockerfile"])
def test_source_file_is_sent_as_text(tmp_path, name):
    path = tmp_path / name
    path.write_text("서울 = 1\n", encoding="utf-8")
    assert "서울 = 1" in str(Model("anthropic").encode([File.from_path(path)]))


def test_utf16_file_is_decoded():
    assert File("SELECT 1".encode("utf-16"), name="a.sql").decode_text() == "SELECT 1"


def test_binary_file_is_not_text():
    assert not File(b"\x00\x01\x02", name="a.bin").is_text
    with pytest.raises(ConfigError, match="media_type"):
        File(b"\x7fELF\x02\x01", name="program")


@pytest.mark.parametrize(("data", "is_text"), [(b"SELECT 1", True), (b"SELECT '\xe9'", False)])
def test_explicit_media_type_is_kept(data, is_text):
    file = File(data, "application/sql", name="a.sql")
    assert file.media_type == "application/sql"
    assert file.is_text == is_text
