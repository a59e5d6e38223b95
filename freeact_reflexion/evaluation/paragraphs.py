"""Search and look-up over a question's own paragraphs, as host tools."""

from collections.abc import Callable, Mapping, Sequence

from ..memory.words import terms


def paragraph_tools(paragraphs: Mapping[str, Sequence[str]]) -> list[Callable[[str], str]]:
    def search(title: str) -> str:
        """The paragraph with this title, or else the titles most like it."""
        if found := next((name for name in paragraphs if name.casefold() == title.strip().casefold()), None):
            return "".join(paragraphs[found])
        wanted = terms(title).keys()

        def similarity(name: str) -> int:
            return 3 * len(wanted & terms(name).keys()) + len(wanted & terms("".join(paragraphs[name])).keys())

        return f"There is no such title. Try one of {sorted(paragraphs, key=similarity, reverse=True)[:5]}."

    def lookup(keyword: str) -> str:
        """The sentences that hold this keyword, each with its paragraph's title."""
        sentences = (f"{title}: {sentence.strip()}" for title, text in paragraphs.items() for sentence in text)
        return "\n".join([line for line in sentences if keyword.casefold() in line.casefold()][:8]) or "Not found."

    return [search, lookup]
