"""Everyday Python that allocates a lot: parsing, trees of objects, text."""
import ast
import collections
import json
import re

with open(collections.__file__, encoding="utf-8") as file:
    source = file.read()

for _ in range(6):
    records = [{"id": i, "name": f"item {i}", "tags": [str(i % 7), i / 3]} for i in range(20000)]
    records = json.loads(json.dumps(records))
    words = collections.Counter(re.findall(r"\w+", source))
    tree = ast.parse(source)
    text = ast.unparse(tree)
    compile(text, "text", "exec")
