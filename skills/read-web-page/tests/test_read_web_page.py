from read_web_page import to_markdown


def test_keeps_the_content_and_makes_links_absolute():
    html = '<meta charset="cp1252"><nav>Menu</nav><h1>Café</h1><script>x()</script><p>See <a href="b">this</a>.</p>'
    markdown = to_markdown(html.encode("cp1252"), "https://example.com/a/")
    assert markdown == "# Café\n\nSee [this](https://example.com/a/b)."
