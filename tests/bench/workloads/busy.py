"""Keeps CPython busy with a mix of its library for as many seconds as the argument says.

Prints its CPU time, and its rounds of work for each second of wall time.
"""

import ast
import difflib
import inspect
import json
import re
import sys
import time

SOURCE = inspect.getsource(json.decoder)


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def work() -> None:
    words = re.findall(r"\w+", ast.unparse(ast.parse(SOURCE)))
    counts = {word: [words.count(word), {"length": len(word)}] for word in set(words)}
    json.loads(json.dumps(counts, indent=1))
    difflib.SequenceMatcher(None, words, sorted(words, key=str.lower)).ratio()
    fibonacci(20)


start = time.monotonic()
end = time.process_time() + float(sys.argv[1])
n_rounds = 0
while time.process_time() < end:
    work()
    n_rounds += 1
print(time.process_time(), n_rounds / (time.monotonic() - start))
