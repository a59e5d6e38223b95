from pathlib import Path

from edit_file import edit_file


def test_keeps_a_byte_order_and_a_japanese_encoding():
    for start, encoding in (("\ufeff", "utf-16-be"), ("", "cp932")):
        Path("a.txt").write_bytes(f"{start}都市は東京です。\n金額は十円です。\n".encode(encoding))
        edit_file("a.txt", "東京", "大阪")
        assert Path("a.txt").read_bytes() == f"{start}都市は大阪です。\n金額は十円です。\n".encode(encoding)


def test_keeps_encoding_and_line_endings():
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        Path("a.txt").write_bytes("café\r\none\r\ntwo\r\n".encode(encoding))
        assert "+drei" in edit_file("a.txt", "one\ntwo", "één\ndrei")
        assert Path("a.txt").read_bytes() == "café\r\néén\r\ndrei\r\n".encode(encoding)


def test_changes_nothing_unless_the_passage_is_unique():
    Path("a.txt").write_text("x = 1\nx = 1\n")
    for old, complaint in (("x = 1", "2 times"), ("x = 2", "nearest line is 'x = 1'"), ("", "does not hold")):
        try:
            said = edit_file("a.txt", old, "y")
        except ValueError as error:
            said = str(error)
        assert complaint in said
        assert Path("a.txt").read_text() == "x = 1\nx = 1\n"
    edit_file("a.txt", "1", "2", everywhere=True)
    assert Path("a.txt").read_text() == "x = 2\nx = 2\n"
