"""Coverage-guided fuzzing, which needs atheris: `python tests/fuzzing/fuzz.py TARGET SECONDS`."""

import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["freeact_reflexion"]):
    from fuzzing.targets import TARGETS, seeds

target, folder = TARGETS[sys.argv[1]], Path(tempfile.mkdtemp())
(corpus := folder / "corpus").mkdir()
for number, seed in enumerate(seeds(target)):
    (corpus / str(number)).write_bytes(seed)
words = [
    "null",
    "true",
    "-1",
    "1e999",
    '"9999999999999999999999"',
    "[]",
    "{}",
    r"\\ud800",
    r"\\u0000",
    "```",
    "&a",
    "*a",
]
(folder / "words").write_text("".join('"{}"\n'.format(word.replace('"', r"\"")) for word in words))
limits = [f"-max_total_time={sys.argv[2]}", "-timeout=5", f"-dict={folder}/words", f"-artifact_prefix={folder}/"]
atheris.Setup([sys.argv[0], str(corpus), *limits], lambda data: target(data, folder))
atheris.Fuzz()
